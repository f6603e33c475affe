package daemon

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// The environment variables that hold the tokens.
const (
	TokenVariable     = "SHADOWD_TOKEN"
	ReadTokenVariable = "SHADOWD_READ_TOKEN"
)

// right is what a request may do.
type right int

const (
	anyone right = iota
	canRead
	canWrite
)

// rightOf compares digests, so that neither a token's text nor its length shows in the time taken.
func (d *Daemon) rightOf(token string) right {
	if d.opts.Token == "" {
		return canWrite
	}
	given := sha256.Sum256([]byte(token))
	is := func(ours string) bool {
		wanted := sha256.Sum256([]byte(ours))
		return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && ours != ""
	}
	switch writes, reads := is(d.opts.Token), is(d.opts.ReadToken); {
	case writes:
		return canWrite
	case reads:
		return canRead
	}
	return anyone
}

// tokenOf takes a bearer token, or from a browser the password of basic authentication.
func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return password
}

// allow answers the request itself if token doesn't give the right needed.
func (d *Daemon) allow(w http.ResponseWriter, token string, needed right) bool {
	switch has := d.rightOf(token); {
	case has >= needed:
		return true
	case has == canRead:
		writeError(w, http.StatusForbidden, "this token can only read; use "+TokenVariable)
	default:
		w.Header().Set("WWW-Authenticate", `Basic realm="shadowd"`)
		writeError(w, http.StatusUnauthorized, "send "+TokenVariable+" or "+ReadTokenVariable+" as `Authorization: Bearer …`")
	}
	return false
}

// refuseOtherSites keeps web pages away from the daemon. Without a token, a page could
// also reach it by pointing a name of its own at loopback, so the name is checked too.
func (d *Daemon) refuseOtherSites(next http.Handler) http.Handler {
	sameOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site := r.Header.Get("Sec-Fetch-Site")
		followsLink := r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
		switch {
		case sameOrigin.Check(r) != nil, (site == "cross-site" || site == "same-site") && !followsLink:
			writeError(w, http.StatusForbidden, "requests from other sites are refused")
		case d.opts.Token == "" && !isLoopbackName((&url.URL{Host: r.Host}).Hostname()):
			writeError(w, http.StatusForbidden, "without "+TokenVariable+", the daemon answers only to localhost and loopback addresses")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopbackName(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
