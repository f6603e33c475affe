package reports_test

import (
	"context"
	"encoding/json"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shadowd/shadowd/internal/testenv"
	"github.com/shadowd/shadowd/reports"
)

// browse opens testdata/inspect.html, which frames the pages of mux, and returns what its script saw.
func browse(t *testing.T, mux *http.ServeMux, query string, flags ...string) (seen map[string]inspection) {
	mux.HandleFunc("/inspect", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "testdata/inspect.html") })
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a page asked for %s", r.URL) })
	server := httptest.NewServer(mux)
	defer server.Close()
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir="+t.TempDir(), "--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	cmd := exec.CommandContext(ctx, testenv.Program(t, "chromium"), append(flags, server.URL+"/inspect?"+query)...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	found := regexp.MustCompile(`<output>(.+)</output>`).FindSubmatch(dom)
	if err != nil || found == nil || json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &seen) != nil {
		t.Fatalf("chromium: %v\n%s\n%s", err, dom, &log)
	}
	// The inspector logs one line itself, which shows that the console is heard.
	if console := regexp.MustCompile(`.*:CONSOLE.*`).FindAllString(log.String(), -1); len(console) != 1 || !strings.Contains(console[0], "inspected") {
		t.Errorf("the console has %q", console)
	}
	return seen
}

type inspection struct {
	Charts, Injected, Overflow int
	Text, Background           string
	Open                       []string
}

func TestPagesInChromium(t *testing.T) {
	pages, backgrounds := markedUpPages(t), map[string]bool{}
	charts := map[string]int{"rollout": 4, "run": 3, "plan": 4, "load": 3, "stores": 4}
	for _, view := range []struct{ width, scheme string }{{"1200", "1"}, {"360", "0"}} {
		mux, query := http.NewServeMux(), "width="+view.width
		for name, page := range pages {
			query += "&page=" + name
			mux.HandleFunc("/"+name, func(w http.ResponseWriter, _ *http.Request) { _ = page.HTML(w) })
		}
		seen := browse(t, mux, query, "--blink-settings=preferredColorScheme="+view.scheme)
		for name := range pages {
			page := seen[name]
			if page.Charts != charts[name] || page.Injected > 0 || page.Overflow > 0 || !strings.Contains(page.Text, markup) {
				t.Errorf("%s at %s px: %d charts of %d, %d injected elements, %d px too wide; markup as text: %v",
					name, view.width, page.Charts, charts[name], page.Injected, page.Overflow, strings.Contains(page.Text, markup))
			}
			backgrounds[page.Background] = true
		}
	}
	if len(backgrounds) != 2 {
		t.Errorf("want a light and a dark background, got %v", backgrounds)
	}
}

func TestStatusPageKeepsCurrentAndKeepsItsFolds(t *testing.T) {
	before, after := twoDays(t, "the first reason").Page(), twoDays(t, "the second reason").Page()
	before.Refresh, after.Refresh = time.Second, time.Second
	var served atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", strings.Replace(reports.ContentSecurityPolicy, "frame-ancestors 'none'", "frame-ancestors 'self'", 1))
		if served.Swap(true) {
			_ = after.HTML(w)
		} else {
			_ = before.HTML(w)
		}
	})
	page := browse(t, mux, "width=1200&page=status&click=stage-enable-byok")["status"]
	if !strings.Contains(page.Text, "the second reason") || page.Charts != 4 || !slices.Contains(page.Open, "stage-enable-byok") {
		t.Errorf("want the newer page with the fold still open; got %d charts, open folds %v, and\n%s", page.Charts, page.Open, page.Text)
	}
}
