// Package web serves a running sensor's report and metrics over HTTP.
package web

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// Site is one listening address. It serves until it is closed or the process ends.
type Site struct {
	address netip.AddrPort
	mux     *http.ServeMux
	server  *http.Server
}

// Listen starts serving. A port alone, with or without its colon, means loopback.
func Listen(address string) (*Site, error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give a free PORT or HOST:PORT", err)
	}
	s := &Site{address: listener.Addr().(*net.TCPAddr).AddrPort(), mux: http.NewServeMux()}
	s.server = &http.Server{
		Handler: s.localOnly(s.mux), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	go s.server.Serve(listener) //nolint:errcheck // It retries what can pass, and the capture must go on without it.
	return s, nil
}

// Handle serves GET requests for a path, and returns its URL.
func (s *Site) Handle(path string, handler http.Handler) string {
	pattern := "GET " + path
	if strings.HasSuffix(path, "/") {
		pattern += "{$}"
	}
	s.mux.Handle(pattern, handler)
	return "http://" + s.address.String() + path
}

// Close stops listening, and ends every connection.
func (s *Site) Close() error { return s.server.Close() }

// localOnly makes a site on loopback refuse other names for itself. A web page could otherwise point its own name at
// 127.0.0.1, and have the operator's browser read the site for it.
func (s *Site) localOnly(handler http.Handler) http.Handler {
	if !s.address.Addr().IsLoopback() {
		return handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !namesLoopback(r.Host) {
			http.Error(w, "this address answers only to localhost and loopback addresses", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// namesLoopback allows any port, since ssh -L may have changed it.
func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}
