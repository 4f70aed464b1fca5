package nettest

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// create makes a namespace, which lives until the returned file and every socket in it are closed.
func create() (*os.File, error) {
	var file *os.File
	var openErr error
	unshare := func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }
	if err := visit(unshare, func() { file, openErr = os.Open(threadNamespace) }); err != nil {
		return nil, err
	}
	return file, openErr
}

func within(namespace *os.File, f func()) error {
	return visit(func() error { return enter(namespace) }, f)
}

// visit calls f on a thread that move has taken to another namespace, and brings the thread back even if f panics
// or ends its goroutine.
func visit(move func() error, f func()) (err error) {
	runtime.LockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	if err := move(); err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() {
		// A thread that cannot come back stays locked, so that no other goroutine ever runs on it.
		err = enter(home)
		if err == nil {
			runtime.UnlockOSThread()
		}
	}()
	f()
	return nil
}

func enter(namespace *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}
