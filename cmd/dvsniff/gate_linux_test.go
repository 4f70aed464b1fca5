package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"dvsniff/dissect"
	"dvsniff/internal/testkit/nettest"
)

const (
	wholeSuite = "call acceptor-hangs-up connector-leaves denied acceptor-leaves missing"
	nobody     = 65534
	// idle waits without a child, and for long enough to fail a test.
	idle = "echo ready; read line"
)

// gated prepares dvsniff on lo, in a namespace and a session of its own, and as if not under sudo.
func gated(t *testing.T, flags string, command ...string) *exec.Cmd {
	t.Helper()
	cmd := nettest.New(t).Command("dvsniff", slices.Concat([]string{"-i", "lo"}, strings.Fields(flags), []string{"--"}, command)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = t.TempDir(), append(os.Environ(), "SUDO_UID="), &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func suite(fault, tests string) []string {
	return strings.Fields("provider-tests " + fault + " " + tests)
}

func (p *process) file(name string) []byte {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return text
}

// startIdle returns once the script has run up to its idle, with a standard input that stays open.
func startIdle(t *testing.T, flags, script string) *process {
	t.Helper()
	cmd := gated(t, flags, "sh", "-c", script)
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	p := start(t, cmd)
	p.await(&p.stdout, "ready")
	return p
}

func inState(checks map[string]dissect.CheckState, wanted dissect.CheckState) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(checks)), func(name string) bool { return checks[name] != wanted }), " ")
}

func TestGatePassesAFaithfulProvider(t *testing.T) {
	p := start(t, gated(t, "--format=json -o r.xml --fail-on warning,problem,partial", suite("faithful", wholeSuite)...))
	doc := decode(t, p.exits(exitOK))
	if !strings.Contains(p.stderr.String(), "ok call\n") {
		t.Errorf("the command's output is not on standard error:\n%s", &p.stderr)
	}
	e := doc.Summary.Exercised
	got := []string{inState(e.Sequence, dissect.Untried), inState(e.Endings, dissect.Untried), inState(e.Rules, dissect.Untried)}
	if want := []string{"", "unserved", ""}; !slices.Equal(got, want) || doc.Summary.Health != dissect.Healthy {
		t.Errorf("it is %s, and never tried are %q, want %q", doc.Summary.Health, got, want)
	}
	if cases := readJUnit(t, p.file("r.xml")); len(cases.Failure)+len(cases.Error) > 0 || !slices.Equal(cases.Skipped, []string{"endings/unserved"}) {
		t.Errorf("the cases are %+v", cases)
	}
}

func TestGateFailsAFaultyProvider(t *testing.T) {
	// The second finish is the last frame of its run.
	for fault, want := range map[string]struct{ rule, row, ending string }{
		"connects-twice":     {"connected-twice", "connected", ""},
		"alters-frames":      {"relay-mismatch", "", ""},
		"errs-on-hanging-up": {"error-after-connected", "refused", "acceptor-hung-up"},
		"finishes-twice":     {"frame-after-finish", "finished", ""},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			p := start(t, gated(t, "--format=junit -o r.json", suite(fault, wholeSuite)...))
			text := p.exits(exitFindings)
			e := decode(t, p.file("r.json")).Summary.Exercised
			if inState(e.Rules, dissect.Broken) != want.rule || inState(e.Sequence, dissect.Broken) != want.row || inState(e.Endings, dissect.Broken) != want.ending {
				t.Errorf("it exercised %+v, want %+v broken", e, want)
			}
			if got := readJUnit(t, text).Failure; !slices.Equal(got, []string{"rules/" + want.rule}) {
				t.Errorf("the failures are %q", got)
			}
		})
	}
}

func TestGateReportFollowsTheCommandsOutput(t *testing.T) {
	text := string(start(t, gated(t, "--frames", suite("faithful", "call acceptor-hangs-up")...)).exits(exitOK))
	if !strings.HasPrefix(text, "ok call\nok acceptor-hangs-up\n") || !strings.Contains(text, "\nCLEAN ") || !strings.Contains(text, "No refusal was tried.") {
		t.Errorf("standard output is:\n%s", text)
	}
}

func TestGateExitStatus(t *testing.T) {
	for script, want := range map[string]int{
		"true": exitUnchecked, "exit 7": 7, "kill -TERM $$": 143, "kill -PIPE $$": 141,
		"provider-tests connects-twice call; exit 9": 9, "provider-tests faithful call; exit 1": 1,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			p := start(t, gated(t, "-o r.xml -o r.json", "sh", "-c", script))
			text, failed := string(p.exits(want)), want != exitUnchecked
			if doc := decode(t, p.file("r.json")); doc.Command.Name != "sh" || (doc.Command.Status == want) != failed || strings.Contains(text, "FAILED  the command sh") != failed {
				t.Errorf("the command is %+v, and the report:\n%s", doc.Command, text)
			}
			if errors := readJUnit(t, p.file("r.xml")).Error; len(errors) == 0 || slices.Contains(errors, "run/command") != failed {
				t.Errorf("the errors are %q", errors)
			}
		})
	}
}

func TestGateCannotStart(t *testing.T) {
	for _, c := range []struct{ flags, command, message string }{
		{"-w saved.pcapng -o r.ndjson", "no-such-program", "cannot run no-such-program: executable file not found"},
		{"", "/etc/passwd", "cannot run /etc/passwd: permission denied"},
		{"-i absent0", "touch started", "no such interface"},
		{"-o absent/r.xml", "touch started", "cannot write absent/r.xml"},
		{"", "", "no command follows"},
	} {
		p := start(t, gated(t, c.flags, strings.Fields(c.command)...))
		p.exits(exitFailure)
		if left, _ := os.ReadDir(p.Dir); !strings.Contains(p.stderr.String(), c.message) || len(left) > 0 {
			t.Errorf("it left %v, and said: %s", left, &p.stderr)
		}
	}
}

func TestGateGivesTheCommandOnlyTheStandardFiles(t *testing.T) {
	cmd := gated(t, "-w saved.pcapng -o r.ndjson", "sh", "-c", "cat; ls -1 /proc/$$/fd; echo end")
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader("typed\n"), []*os.File{create(t, filepath.Join(t.TempDir(), "other"))}
	if text := string(start(t, cmd).exits(exitUnchecked)); !strings.HasPrefix(text, "typed\n0\n1\n2\nend\n") {
		t.Errorf("standard output is:\n%s", text)
	}
}

func TestGatePassesSignalsOn(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			// What it sends as it cleans up is still checked.
			p := startIdle(t, "-o r.json", fmt.Sprintf("trap 'provider-tests connects-twice call; exit 0' %d; %s", s, idle))
			p.signal(s).exits(exitFindings)
			expectFindings(t, "the report", decode(t, p.file("r.json")), "violation connected-twice 1")
		})
	}
}

func TestGateKillsACommandThatIgnoresSignals(t *testing.T) {
	p := startIdle(t, "-o r.json", "trap '' INT TERM; "+idle)
	eventually(t, func() bool {
		p.signal(syscall.SIGTERM)
		time.Sleep(echoTime / 2)
		return strings.Contains(p.stderr.String(), "killing the command")
	}, p.stderr.String)
	if p.exits(137); decode(t, p.file("r.json")).Command.Signal != "killed" {
		t.Errorf("the report is %s", p.file("r.json"))
	}
}

func TestGateEndsTheCommandWithTheCapture(t *testing.T) {
	start(t, gated(t, "--duration 200ms", "sleep", "60")).exits(143)
}

func TestGateLeavesCtrlCToTheTerminal(t *testing.T) {
	// It counts the interrupts up to a line of input.
	cmd := gated(t, "", "sh", "-c", "n=10; trap 'n=$((n+1)); echo interrupted' INT; echo ready; until read line; do :; done; exit $n")
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("needs a terminal: %v", err)
	}
	defer keys.Close()
	number, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0) != nil {
		t.Fatal("cannot unlock the terminal", err)
	}
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
	p := start(t, cmd)
	p.await(&p.stdout, "ready")
	fmt.Fprint(keys, "\x03")
	p.await(&p.stdout, "interrupted")
	p.await(&p.stderr, "waiting for the command")
	fmt.Fprint(keys, "\n")
	p.exits(11)
}

func TestGateTellsOfKernelDrops(t *testing.T) {
	// The ring has four blocks, and each burst takes one while dvsniff is stopped.
	const script = "provider-tests faithful call; kill -STOP $PPID; for i in $(seq 8); do provider-tests faithful; sleep 0.05; done; kill -CONT $PPID"
	p := start(t, gated(t, "--ring-size 2MiB -o r.xml -o r.json", "sh", "-c", script))
	p.exits(exitOK)
	if s := decode(t, p.file("r.json")).Summary; s.Verdict != dissect.Partial || !strings.Contains(p.stderr.String(), "the kernel dropped") {
		t.Errorf("the verdict is %s, with %d drops: %s", s.Verdict, s.Capture.KernelDrops, &p.stderr)
	}
	if skipped := readJUnit(t, p.file("r.xml")).Skipped; !slices.Contains(skipped, "run/capture-complete") {
		t.Errorf("skipped are %q", skipped)
	}
}

// folderOfNobody returns a folder that an ordinary user owns and can reach.
func folderOfNobody(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "gate")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	if err := os.Chown(folder, nobody, nobody); err != nil {
		t.Skipf("needs root: %v", err)
	}
	return folder
}

func TestGateUnderSudoIsTheCaller(t *testing.T) {
	caller, err := user.LookupId(strconv.Itoa(nobody))
	if err != nil {
		t.Skip(err)
	}
	cmd := gated(t, "-o r.xml -w saved.pcapng", "sh", "-c", `echo $(id -ru) $(id -u) $(id -G) $HOME $USER $LOGNAME $(grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2 | sort -u)`)
	cmd.Dir, cmd.Env = folderOfNobody(t), append(cmd.Env, "SUDO_UID="+caller.Uid, "SUDO_GID="+caller.Gid, "HOME=/root", "USER=root")
	cmd.SysProcAttr.Credential, cmd.SysProcAttr.AmbientCaps = &syscall.Credential{Groups: []uint32{0, 4}}, []uintptr{unix.CAP_NET_RAW}
	groups, _ := caller.GroupIds()
	want := strings.Join([]string{caller.Uid, caller.Uid, strings.Join(groups, " "), caller.HomeDir, caller.Username, caller.Username, "0000000000000000\n"}, " ")
	if text := string(start(t, cmd).exits(exitUnchecked)); !strings.HasPrefix(text, want) {
		t.Errorf("want %sat the start of:\n%s", want, text)
	}
	for _, name := range []string{"r.xml", "saved.pcapng"} {
		if info, err := os.Stat(filepath.Join(cmd.Dir, name)); err != nil || info.Sys().(*syscall.Stat_t).Uid != nobody {
			t.Errorf("%s is not the caller's: %v", name, err)
		}
	}
}

func TestGateUnderSudoNeverFallsBackToRoot(t *testing.T) {
	for command, c := range map[string]struct{ group, message string }{"id": {"", "cannot become user 65534"}, "no-such-program": {"65534", "sudo sets its own PATH"}} {
		cmd := gated(t, "", command)
		cmd.Dir, cmd.Env = folderOfNobody(t), append(cmd.Env, "SUDO_UID=65534", "SUDO_GID="+c.group)
		if p := start(t, cmd); len(p.exits(exitFailure)) > 0 || !strings.Contains(p.stderr.String(), c.message) {
			t.Errorf("it printed: %s%s", &p.stdout, &p.stderr)
		}
	}
}

func TestGateWithoutRootAsTheManualShows(t *testing.T) {
	needs(t, "ip")
	folder := folderOfNobody(t)
	asNobody := func(script string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Dir, cmd.Env = folder, []string{"PATH=" + folder + ":/usr/bin:/usr/sbin:/bin:/sbin"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return cmd
	}
	if out, err := asNobody("unshare -rn true").CombinedOutput(); err != nil {
		t.Skipf("needs user namespaces: %v: %s", err, out)
	}
	self, _ := os.Executable()
	if out, err := exec.Command("sh", "-c", `install "$0" "$1/dvsniff" && ln -s dvsniff "$1/provider-tests"`, self, folder).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	script := strings.Replace(pageBlock(t, "sh\nunshare"), "npm test", "provider-tests connects-twice call", 1)
	if text := start(t, asNobody(script)).exits(exitFindings); !strings.Contains(string(text), "violation connected-twice") {
		t.Errorf("standard output is:\n%s", text)
	}
}
