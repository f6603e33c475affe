package firestore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// callsWith points the metadata server at handler, and returns a call that yields the token it carried.
func callsWith(t *testing.T, handler http.HandlerFunc) func() (string, error) {
	metadataServer := httptest.NewServer(handler)
	t.Cleanup(metadataServer.Close)
	t.Setenv("GCE_METADATA_HOST", metadataServer.Listener.Addr().String())
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
	}))
	t.Cleanup(service.Close)
	api, err := newAPI(service.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	return func() (authorization string, err error) {
		err = api.Call(t.Context(), service.URL, nil, &authorization)
		return authorization, err
	}
}

func TestATokenIsReusedUntilAMinuteBeforeItExpires(t *testing.T) {
	var issued atomic.Int64
	call := callsWith(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/computeMetadata/v1/instance/service-accounts/default/token" && r.Header.Get("Metadata-Flavor") == "Google" {
			n := issued.Add(1)
			fmt.Fprintf(w, `{"access_token": "t%d", "expires_in": %d}`, n, 50+(n-1)*3600)
		}
	})
	for _, want := range []string{"Bearer t1", "Bearer t2", "Bearer t2"} {
		if got, err := call(); got != want {
			t.Errorf("sent %q, %v; want %q", got, err, want)
		}
	}
}

func TestAMalformedTokenIsAnError(t *testing.T) {
	call := callsWith(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"access_token": "t"}`) })
	if got, err := call(); err == nil {
		t.Errorf("sent %q", got)
	}
}

func TestTokensNeverComeFromAnotherOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	if got, err := callsWith(t, http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)(); err == nil {
		t.Errorf("sent %q", got)
	}
}
