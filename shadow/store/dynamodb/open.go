// Package dynamodb is the store on one DynamoDB table, through the JSON API and the AWS SDK's signer alone.
package dynamodb

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/document"
	"github.com/shadowd/shadowd/shadow/store/internal/origin"
)

const taskRoleOrigin = "http://169.254.170.2"

var (
	limits        = document.Limits{ChunkBytes: 300 << 10, ReadBatch: 100, WriteBatch: 25}
	tablePattern  = regexp.MustCompile(`^[A-Za-z0-9_.-]{3,255}$`)
	regionPattern = regexp.MustCompile(`^[a-z]{2}(-[a-z]+)+-[0-9]$`)
)

// Open returns the store at dynamodb://[KEY:SECRET@]TABLE?region=REGION, without
// touching the network. It has Delete, GetMany and SetMany. The table must exist.
//
// The table defaults to PREFIX_cache and the region to AWS_REGION. The parameter
// endpoint=URL replaces Amazon's origin. Credentials come from the URL, or else
// the container's task role, or else AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
func Open(rawURL string, opts store.Options) (store.Store, error) {
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, err
	}
	query, err := store.Parameters(u, "region", "endpoint", "chunk_bytes")
	if err != nil {
		return nil, err
	}
	name, region := cmp.Or(u.Host, opts.Prefix+"_cache"), cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"))
	if !tablePattern.MatchString(name) || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("want dynamodb://TABLE, where a table's name is 3 to 255 letters, digits and _ . -")
	}
	if !regionPattern.MatchString(region) {
		return nil, errors.New("name a region, such as us-east-1, with ?region= or AWS_REGION")
	}
	sizes, err := limits.WithChunkBytes(query.Get("chunk_bytes"))
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(query.Get("endpoint"), "https://dynamodb."+region+".amazonaws.com")
	client, err := origin.NewClient(endpoint, origin.CallTimeout)
	if err != nil {
		return nil, err
	}
	provider, err := findCredentials(u.User)
	if err != nil {
		return nil, err
	}
	api := origin.API{Client: client, Authorize: signWith(provider, region), Explain: explain}
	return document.New(&table{api, strings.TrimSuffix(endpoint, "/") + "/", name}, sizes, opts), nil
}

func signWith(provider aws.CredentialsProvider, region string) func(*http.Request, []byte) error {
	signer := v4.NewSigner()
	return func(request *http.Request, body []byte) error {
		current, err := provider.Retrieve(request.Context())
		if err != nil {
			return err
		}
		sum := sha256.Sum256(body)
		return signer.SignHTTP(request.Context(), current, request, hex.EncodeToString(sum[:]), "dynamodb", region, time.Now())
	}
}

func findCredentials(user *url.Userinfo) (aws.CredentialsProvider, error) {
	if user != nil {
		secret, _ := user.Password()
		return fixedCredentials(user.Username(), secret, "")
	}
	endpoint := os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	if path := os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		if !strings.HasPrefix(path, "/") {
			return nil, errors.New("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must begin with a slash")
		}
		endpoint = taskRoleOrigin + path
	}
	if endpoint == "" {
		return fixedCredentials(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
	}
	client, err := origin.NewClient(endpoint, origin.CredentialTimeout)
	if err != nil {
		return nil, err
	}
	taskRole := endpointcreds.New(endpoint, func(o *endpointcreds.Options) {
		o.HTTPClient, o.AuthorizationToken = client, os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
	})
	return aws.NewCredentialsCache(taskRole, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }), nil
}

func fixedCredentials(key, secret, session string) (aws.CredentialsProvider, error) {
	if key == "" || secret == "" {
		return nil, errors.New("no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run with a task role")
	}
	return credentials.NewStaticCredentialsProvider(key, secret, session), nil
}
