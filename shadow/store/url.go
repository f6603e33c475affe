package store

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	schemePattern    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	publicParameters = []string{"prefix", "region", "master_name"}
)

// Redact returns a store's URL without credentials, even when the URL is malformed.
func Redact(rawURL string) string {
	scheme := schemePattern.FindString(rawURL)
	if scheme == "" {
		return "(a URL without scheme://)"
	}
	rest := rawURL[len(scheme):]
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if strings.ContainsAny(rest[:at], "?#") {
			return scheme + "…" // either side of the @ could be a password
		}
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "#")
	place, query, _ := strings.Cut(rest, "?")
	shown := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(publicParameters, name)
	})
	return strings.TrimSuffix(scheme+place+"?"+strings.Join(shown, "&"), "?")
}

// ParseURL parses a store's URL with errors that quote none of it. It moves
// the prefix parameter into the options, and fills in their defaults.
func ParseURL(rawURL string, opts Options) (*url.URL, Options, error) {
	malformed := errors.New("the URL is malformed: write scheme://…, and percent-encode any of / ? # @ % ; in a password")
	u, err := url.Parse(rawURL)
	if err != nil || !schemePattern.MatchString(rawURL) || strings.Contains(rawURL, "#") {
		return nil, opts, malformed
	}
	query, err := url.ParseQuery(u.RawQuery)
	// An unescaped / or ? in a password would turn its start into a host, which dial errors name.
	if err != nil || u.Host != "" && strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, opts, malformed
	}
	if query.Has("prefix") {
		opts.Prefix = query.Get("prefix")
		query.Del("prefix")
		u.RawQuery = query.Encode()
	}
	opts, err = opts.withDefaults()
	return u, opts, err
}

// Parameters returns a URL's query, refusing any name that is not allowed.
func Parameters(u *url.URL, allowed ...string) (url.Values, error) {
	query := u.Query()
	for name := range query {
		if !slices.Contains(allowed, name) {
			return nil, errors.New("unknown parameter: this store takes only " + strings.Join(append(allowed, "prefix"), ", "))
		}
	}
	return query, nil
}
