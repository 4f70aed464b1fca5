package web

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// maxReaders bounds the answers in flight, each of which may hold a report of its own in memory.
	maxReaders = 8
	// readerWait is how long a request waits for its turn.
	readerWait = 10 * time.Second
	// After a page is made, it rests for restFactor times as long, and for minRest at least. So however eager its
	// clients are, it takes a tenth of one core at most.
	restFactor = 9
	minRest    = 100 * time.Millisecond
	// freshWait is the longest rest that a request sits out. Past it, it gets the last report.
	freshWait = time.Second
)

// Page is one form of the report.
type Page struct {
	Path, ContentType string
	// Render writes the report as it stands. Calls never overlap.
	Render func(io.Writer) error
}

// rendition is a page as it was at one moment.
type rendition struct {
	body             []byte
	taken, restUntil time.Time
}

// reports shares the work of rendering between all clients.
type reports struct {
	readers chan struct{}

	mu     sync.Mutex
	latest map[string]rendition
}

// ServeReports serves the pages, and returns the URL of the first.
func (s *Site) ServeReports(pages ...Page) string {
	r := &reports{readers: make(chan struct{}, maxReaders), latest: map[string]rendition{}}
	urls := make([]string, len(pages))
	for i, page := range pages {
		urls[i] = s.Handle(page.Path, r.handler(page))
	}
	return urls[0]
}

func (r *reports) handler(page Page) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		asked := time.Now()
		select {
		case r.readers <- struct{}{}:
			defer func() { <-r.readers }()
		case <-time.After(readerWait):
			http.Error(w, "too many clients are reading the report; try again", http.StatusServiceUnavailable)
			return
		case <-request.Context().Done():
			return
		}
		current, err := r.since(page, asked)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		header := w.Header()
		header.Set("Content-Type", page.ContentType)
		header.Set("Content-Length", strconv.Itoa(len(current.body)))
		header.Set("Last-Modified", current.taken.UTC().Format(http.TimeFormat))
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		_, _ = w.Write(current.body) // A client that has left is its own concern.
	}
}

// since returns the page as it was after the request came, unless that would mean a long wait.
func (r *reports) since(page Page, asked time.Time) (rendition, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.latest[page.Path]
	rest := time.Until(last.restUntil)
	if last.taken.After(asked) || rest > freshWait {
		return last, nil
	}
	time.Sleep(rest)
	began := time.Now()
	var body bytes.Buffer
	if err := page.Render(&body); err != nil {
		return rendition{}, err
	}
	r.latest[page.Path] = rendition{body.Bytes(), began, time.Now().Add(max(minRest, restFactor*time.Since(began)))}
	return r.latest[page.Path], nil
}
