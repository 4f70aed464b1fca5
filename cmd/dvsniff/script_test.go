package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dvsniff/internal/testkit/providertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"dvsniff": main, "provider-tests": providertest.Main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			for _, s := range samples {
				if err := os.WriteFile(filepath.Join(env.WorkDir, s.name+".pcap"), s.pcap(), 0o666); err != nil {
					return err
				}
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": statusCommand, "mode": modeCommand},
	})
}

// statusCommand is "status N COMMAND ARGS...", which expects that exit status.
func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// modeCommand is "mode OCTAL FILE", which expects those permissions.
func modeCommand(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	if ts.Check(err); fmt.Sprintf("%04o", info.Mode().Perm()) != args[0] {
		ts.Fatalf("%s has mode %v, want %s", args[1], info.Mode(), args[0])
	}
}
