//go:build unix

package command

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// usualFileLimit bounds the descriptors that are tried where they cannot be listed.
const usualFileLimit = 1024

// attributes leaves the command in this process group if there is a terminal, so that it can read from that and be
// suspended. Otherwise it gets its own, so that a signal reaches its children too, and only once.
func attributes() *syscall.SysProcAttr {
	_, hasTerminal := foregroundGroup()
	attributes := &syscall.SysProcAttr{Setpgid: !hasTerminal}
	dieWithParent(attributes)
	return attributes
}

func foregroundGroup() (group int, hasTerminal bool) {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(terminal)
	group, err = unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return group, err == nil
}

// gotFromTerminal reports whether a signal is a key's, which reaches every process in the foreground. Many programs take a
// second one as the order to skip their cleaning up.
func (p *Process) gotFromTerminal(s syscall.Signal) bool {
	foreground, hasTerminal := foregroundGroup()
	group, err := unix.Getpgid(p.cmd.Process.Pid)
	return (s == syscall.SIGINT || s == syscall.SIGQUIT) && hasTerminal && err == nil && group == foreground
}

// send fails only if the command has ended, or has changed to another user.
func (p *Process) send(s syscall.Signal) {
	if !p.cmd.SysProcAttr.Setpgid || syscall.Kill(-p.cmd.Process.Pid, s) != nil {
		_ = p.cmd.Process.Signal(s)
	}
}

// withholdFiles keeps all but the standard three from the command. Go does so with its own, but libpcap does not.
func withholdFiles() {
	for fd := syscall.Stderr + 1; fd < usualFileLimit; fd++ {
		syscall.CloseOnExec(fd)
	}
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd >= usualFileLimit {
			syscall.CloseOnExec(fd)
		}
	}
}
