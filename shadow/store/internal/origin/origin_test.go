package origin_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shadowd/shadowd/shadow/store/internal/origin"
	"github.com/shadowd/shadowd/shadow/store/internal/record"
)

func TestOnlyTheNamedOriginIsReached(t *testing.T) {
	var strayed atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer other.Close()
	named := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case "/large":
			fmt.Fprint(w, strings.Repeat(" ", 4<<20+1))
		case "/":
		default:
			http.Redirect(w, r, r.URL.Path[:len(r.URL.Path)-1], http.StatusTemporaryRedirect)
		}
	}))
	defer named.Close()
	client, err := origin.NewClient(named.URL, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	api := origin.API{Client: client, Authorize: func(*http.Request, []byte) error { return nil }}
	for url, want := range map[string]error{
		named.URL + "/xxx":  nil,
		named.URL + "/xxxx": origin.ErrTooManyRedirects,
		named.URL + "/away": origin.ErrNotAllowed,
		other.URL:           origin.ErrNotAllowed,
		strings.Replace(named.URL, "http:", "https:", 1): origin.ErrNotAllowed,
		strings.Replace(named.URL, "//", "//user@", 1):   origin.ErrNotAllowed,
		named.URL + "/large":                             record.ErrReplyTooLarge,
	} {
		if err := api.Post(t.Context(), url, http.Header{}, 1, nil); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", url, err, want)
		}
	}
	if strayed.Load() > 0 {
		t.Error("a request reached another origin")
	}
}

func TestRetryBacksOffUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, attempts := time.Now(), 0
		err := origin.Retry(t.Context(), func(context.Context) error {
			attempts++
			return origin.ErrUnfinished
		})
		if !errors.Is(err, origin.ErrUnfinished) || time.Since(start) != origin.CallTimeout || attempts < 5 || attempts > 30 {
			t.Errorf("%d attempts in %v ended with %v", attempts, time.Since(start), err)
		}
	})
}
