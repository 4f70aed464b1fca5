//go:build !unix

package command

import "syscall"

// LeaveSudo has nothing to do on this system.
func LeaveSudo() error { return nil }

func attributes() *syscall.SysProcAttr { return nil }

// gotFromTerminal holds for every signal, since a console's events reach all its programs.
func (*Process) gotFromTerminal(syscall.Signal) bool { return true }

// send has only one signal to send.
func (p *Process) send(syscall.Signal) { _ = p.cmd.Process.Kill() }

// withholdFiles has nothing to do, since a program inherits only the handles that it is given.
func withholdFiles() {}
