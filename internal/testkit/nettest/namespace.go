// Package nettest gives tests network namespaces of their own, so that they neither see nor disturb the host's
// traffic. A test that asks for one is skipped, with the reason, where none can be made.
package nettest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
)

// Namespace is a network namespace that lasts as long as the test that made it. It has no name, so even a test
// process that is killed leaves nothing behind.
type Namespace struct {
	t    testing.TB
	file *os.File
}

// New makes a namespace that has only lo, which is up.
func New(t testing.TB) *Namespace {
	t.Helper()
	file, err := create()
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		t.Skipf("needs Linux network namespaces: %v", err)
	case errors.Is(err, os.ErrPermission):
		t.Skipf("needs root to make a network namespace: %v", err)
	case err != nil:
		t.Fatalf("making a network namespace: %v", err)
	}
	t.Cleanup(func() { file.Close() })
	for _, tool := range []string{"ip", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("needs iproute2 and util-linux: %v", err)
		}
	}
	ns := &Namespace{t: t, file: file}
	ns.IP("link", "set", "lo", "up")
	return ns
}

// Do calls f inside the namespace, on the test's goroutine, so f may call t.Fatal. Sockets that f opens stay in the
// namespace wherever they are used later. Goroutines that f starts run outside it.
func (ns *Namespace) Do(f func()) {
	ns.t.Helper()
	if err := within(ns.file, f); err != nil {
		ns.t.Fatalf("switching network namespace: %v", err)
	}
}

// Listen opens a TCP listener inside the namespace and closes it when the test ends.
func (ns *Namespace) Listen(address string) net.Listener {
	ns.t.Helper()
	var listener net.Listener
	var err error
	ns.Do(func() { listener, err = net.Listen("tcp", address) })
	if err != nil {
		ns.t.Fatal(err)
	}
	ns.t.Cleanup(func() { listener.Close() })
	return listener
}

// DialContext dials from inside the namespace. It suits http.Transport and may be called from any goroutine.
// The address must be numeric, because package net resolves names on goroutines of its own.
func (ns *Namespace) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || net.ParseIP(host) == nil {
		return nil, fmt.Errorf("dial %q: want a numeric address and a port", address)
	}
	var conn net.Conn
	if err := within(ns.file, func() { conn, err = new(net.Dialer).DialContext(ctx, network, address) }); err != nil {
		return nil, err
	}
	return conn, err
}

// Command prepares a program to run inside the namespace. Its Process is the program itself, so signals reach it,
// and it is killed if it is still running when the test ends.
func (ns *Namespace) Command(name string, args ...string) *exec.Cmd {
	return exec.CommandContext(ns.t.Context(), "nsenter", append([]string{"--net=" + ns.path(), "--", name}, args...)...)
}

// IP runs ip(8) inside the namespace and fails the test if it fails.
func (ns *Namespace) IP(args ...string) {
	ns.t.Helper()
	if out, err := ns.Command("ip", args...).CombinedOutput(); err != nil {
		ns.t.Fatalf("ip %v: %v: %s", args, err, out)
	}
}

// path is the name by which other processes can open the namespace.
func (ns *Namespace) path() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), ns.file.Fd())
}
