// Package firestore is the store on Firestore, through the REST methods :commit and :batchGet alone.
package firestore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/metadata"

	"github.com/shadowd/shadowd/shadow/store"
	"github.com/shadowd/shadowd/shadow/store/internal/document"
	"github.com/shadowd/shadowd/shadow/store/internal/origin"
)

const (
	productionOrigin = "https://firestore.googleapis.com"
	// The address that package metadata asks when GCE_METADATA_HOST is unset.
	metadataHost = "169.254.169.254"
)

var (
	limits          = document.Limits{ChunkBytes: 512 << 10, ReadBatch: 200, WriteBatch: 500}
	projectPattern  = regexp.MustCompile(`^[a-z][a-z0-9-]{4,28}[a-z0-9]$`)
	databasePattern = regexp.MustCompile(`^(\(default\)|[a-z][a-z0-9-]*)$`)
)

// Open returns the store at firestore://PROJECT[/DATABASE], without touching the network.
// It has Delete, GetMany and SetMany.
//
// The parameter emulator=HOST:PORT, or FIRESTORE_EMULATOR_HOST, replaces Google's origin.
// Otherwise tokens come from GOOGLE_OAUTH_ACCESS_TOKEN or else the metadata server.
func Open(rawURL string, opts store.Options) (store.Store, error) {
	u, opts, err := store.ParseURL(rawURL, opts)
	if err != nil {
		return nil, err
	}
	query, err := store.Parameters(u, "emulator", "chunk_bytes")
	if err != nil {
		return nil, err
	}
	databaseID := cmp.Or(strings.TrimPrefix(u.Path, "/"), "(default)")
	if u.User != nil || !projectPattern.MatchString(u.Host) || !databasePattern.MatchString(databaseID) {
		return nil, errors.New("want firestore://PROJECT[/DATABASE], where a project id is 6 to 30 lower-case letters, digits and hyphens")
	}
	sizes, err := limits.WithChunkBytes(query.Get("chunk_bytes"))
	if err != nil {
		return nil, err
	}
	endpoint, token := productionOrigin, os.Getenv("GOOGLE_OAUTH_ACCESS_TOKEN")
	if emulator := cmp.Or(query.Get("emulator"), os.Getenv("FIRESTORE_EMULATOR_HOST")); emulator != "" {
		endpoint, token = "http://"+emulator, "owner"
	}
	api, err := newAPI(endpoint, token)
	if err != nil {
		return nil, err
	}
	root := "projects/" + u.Host + "/databases/" + databaseID + "/documents"
	return document.New(&database{api, endpoint, root, opts.Prefix}, sizes, opts), nil
}

// newAPI asks the metadata server for tokens unless it is given one.
func newAPI(endpoint, token string) (origin.API, error) {
	var tokens auth.TokenProvider = fixedToken(token)
	if token == "" {
		client, err := origin.NewClient("http://"+cmp.Or(os.Getenv("GCE_METADATA_HOST"), metadataHost), origin.CredentialTimeout)
		if err != nil {
			return origin.API{}, err
		}
		tokens = auth.NewCachedTokenProvider(metadataTokens{metadata.NewClient(client)},
			&auth.CachedTokenProviderOptions{ExpireEarly: time.Minute, DisableAsyncRefresh: true})
	}
	client, err := origin.NewClient(endpoint, origin.CallTimeout)
	return origin.API{Client: client, Explain: explain, Authorize: func(request *http.Request, _ []byte) error {
		current, err := tokens.Token(request.Context())
		if err == nil {
			request.Header.Set("Authorization", "Bearer "+current.Value)
		}
		return err
	}}, err
}

type fixedToken string

func (t fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t)}, nil
}

// Google's own provider for the metadata server can't be given an HTTP client, so it can't be held to one origin.
type metadataTokens struct{ server *metadata.Client }

func (m metadataTokens) Token(ctx context.Context) (*auth.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, origin.CredentialTimeout)
	defer cancel()
	text, err := m.server.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return nil, err
	}
	var reply struct {
		AccessToken string  `json:"access_token"`
		ExpiresIn   float64 `json:"expires_in"`
	}
	if json.Unmarshal([]byte(text), &reply) != nil || reply.AccessToken == "" || reply.ExpiresIn <= 0 {
		return nil, errors.New("the metadata server's reply lacks access_token or expires_in")
	}
	return &auth.Token{Value: reply.AccessToken, Expiry: time.Now().Add(time.Duration(reply.ExpiresIn) * time.Second)}, nil
}
