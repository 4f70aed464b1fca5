package web

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// serve counts renderings, and puts the count at the start of a page of at least size bytes.
func serve(t *testing.T, size int) (url string, renderings *atomic.Int64) {
	t.Helper()
	site, err := Listen("0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { site.Close() })
	renderings = new(atomic.Int64)
	return site.ServeReports(Page{"/", "text/plain", func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%d%s", renderings.Add(1), bytes.Repeat([]byte{' '}, size))
		return err
	}}), renderings
}

func get(t *testing.T, url, host string) (int, string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, strings.TrimSpace(string(body))
}

func TestBarePortIsLoopbackAndAnswersOnlyToItsOwnNames(t *testing.T) {
	url, _ := serve(t, 0)
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Errorf("a bare port is served at %s", url)
	}
	for host, want := range map[string]int{
		"": 200, "LOCALHOST:9": 200, "[::1]:80": 200, "127.0.0.2": 200,
		"example.com": 403, "localhost.example.com": 403, "127.0.0.1.example.com:80": 403, "192.0.2.1": 403,
	} {
		if status, _ := get(t, url, host); status != want {
			t.Errorf("Host %q gets %d, want %d", host, status, want)
		}
	}
	if status, _ := get(t, url+"other", ""); status != http.StatusNotFound {
		t.Errorf("another path gets %d", status)
	}
}

func TestEveryPathOnLoopbackRefusesOtherNames(t *testing.T) {
	site, err := Listen("0")
	if err != nil {
		t.Fatal(err)
	}
	defer site.Close()
	metrics := site.Handle("/metrics", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	if status, _ := get(t, metrics, "localhost"); status != http.StatusOK {
		t.Errorf("its own name gets %d", status)
	}
	for _, url := range []string{metrics, metrics + "/other"} {
		if status, _ := get(t, url, "example.com"); status != http.StatusForbidden {
			t.Errorf("%s answers another name with %d", url, status)
		}
	}
}

func TestEagerClientsShareRenderings(t *testing.T) {
	url, renderings := serve(t, 0)
	began := time.Now()
	var clients sync.WaitGroup
	for range 4 * maxReaders {
		clients.Go(func() {
			if status, _ := get(t, url, ""); status != http.StatusOK {
				t.Errorf("the status is %d", status)
			}
		})
	}
	clients.Wait()
	if most := 1 + int64(time.Since(began)/minRest); renderings.Load() > most {
		t.Errorf("%d renderings, in time for %d", renderings.Load(), most)
	}
}

func TestClientThatDoesNotReadHoldsUpNoOther(t *testing.T) {
	url, _ := serve(t, 16<<20)
	slow, err := net.Dial("tcp", strings.Trim(strings.TrimPrefix(url, "http:"), "/"))
	if err != nil {
		t.Fatal(err)
	}
	defer slow.Close()
	fmt.Fprint(slow, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	if _, err := slow.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if status, count := get(t, url, ""); status != http.StatusOK || count == "" {
		t.Errorf("the next client gets %d and %q", status, count)
	}
}
