// Package command runs the program that a capture is for: with no more rights and files than it should have, and with the
// signals that are meant for it.
package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

const (
	// echoTime is how long further signals are taken for the same request. timeout(1) sends each one twice.
	echoTime = 250 * time.Millisecond
	// terminateGrace is how long a command may take to end after Terminate.
	terminateGrace = 5 * time.Second
)

// Options configures a command. It gets this process's standard input and standard error.
type Options struct {
	Stdout *os.File
	Say    func(line string)
	// Ended is called when the command has ended, while signals are still caught, so that another handler can take over.
	Ended func()
}

// End is how a command ended.
type End struct {
	Status int    // as a shell gives it
	Signal string // that ended it, or ""
}

// Process is a command that was started.
type Process struct {
	cmd      *exec.Cmd
	options  Options
	requests chan string // from Terminate
	done     chan struct{}
	end      End
}

// Find returns the error that Start would for a program that is not there.
func Find(name string) error {
	if _, err := exec.LookPath(name); err != nil {
		return startError(name, err)
	}
	return nil
}

// Start runs a program with its arguments. Until it ends, it gets the signals that would stop this process. A second such
// signal kills it.
func Start(args []string, options Options) (*Process, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, options.Stdout, os.Stderr, attributes()
	p := &Process{cmd: cmd, options: options, requests: make(chan string), done: make(chan struct{})}

	// A closed pipe becomes a write error. If the signal were ignored, the command would ignore it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// On Linux, capabilities are a thread's, and the command is killed when that thread ends.
		runtime.LockOSThread()
		err := withholdRights()
		if err == nil {
			withholdFiles()
			err = cmd.Start()
		}
		if started <- err; err == nil {
			_ = cmd.Wait() // ProcessState has the outcome.
			close(exited)
		}
	}()
	if err := <-started; err != nil {
		signal.Stop(signals)
		return nil, startError(args[0], err)
	}
	go func() {
		p.supervise(signals, exited)
		p.end = endOf(cmd.ProcessState)
		options.Ended()
		signal.Stop(signals)
		close(p.done)
	}()
	return p, nil
}

func (p *Process) supervise(signals <-chan os.Signal, exited <-chan struct{}) {
	var asked time.Time // to end, for the first time
	var overdue <-chan time.Time
	for {
		select {
		case <-exited:
			return
		case why := <-p.requests:
			p.options.Say(why + ", so the command is told to end too")
			p.send(syscall.SIGTERM)
			overdue = time.After(terminateGrace)
		case <-overdue:
			p.kill()
		case received := <-signals:
			switch s := received.(syscall.Signal); {
			case asked.IsZero():
				asked = time.Now()
				if !p.gotFromTerminal(s) {
					p.send(s)
				}
				p.options.Say("waiting for the command to end; another signal kills it")
			case s != syscall.SIGHUP && time.Since(asked) > echoTime: // One dropped ssh session may send several hang-ups.
				p.kill()
			}
		}
	}
}

func (p *Process) kill() {
	p.options.Say("killing the command")
	p.send(syscall.SIGKILL)
}

// Terminate asks the command to end, unless it has, and kills it if it does not do so soon.
func (p *Process) Terminate(why string) {
	select {
	case p.requests <- why:
	case <-p.done:
	}
}

// Wait returns once the command has ended. Any goroutine may call it, and more than once.
func (p *Process) Wait() End {
	<-p.done
	return p.end
}

func endOf(state *os.ProcessState) End {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return End{128 + int(status.Signal()), status.Signal().String()}
	}
	return End{Status: state.ExitCode()}
}

func startError(name string, err error) error {
	advice := "check that it is a program, and may be run"
	switch {
	case errors.Is(err, exec.ErrNotFound) && os.Getenv("SUDO_UID") != "":
		advice = `sudo sets its own PATH, so give the full path, or keep yours with sudo env "PATH=$PATH" dvsniff ...`
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, exec.ErrDot):
		advice = "give its path, and each argument as a word of its own; for a shell's line, use sh -c"
	}
	if e, ok := errors.AsType[*exec.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("cannot run %s: %w; %s", name, err, advice)
}
