// Command dvsniff checks captured Diverge Provider Protocol traffic against the specification.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"dvsniff/internal/console"
	"dvsniff/internal/manual"
	"dvsniff/internal/report"
	"dvsniff/internal/report/text"
	"dvsniff/internal/sensor/live"
	"dvsniff/internal/wireshark"
)

const (
	version  = "0.2.0"
	protocol = "2.3.0"
)

func main() {
	status, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, errorMessage(err))
		status = exitFailure
	}
	os.Exit(status)
}

func run(args []string) (int, error) {
	c, err := parseFlags(args)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w\nsee dvsniff --help", err)
	case c.help:
		return exitOK, c.manual().Write(os.Stdout, manual.Help)
	case c.shortHelp:
		return exitOK, c.manual().Write(os.Stdout, manual.ShortHelp)
	case c.manPage:
		return exitOK, c.manual().Write(os.Stdout, manual.Man)
	case c.completion != "":
		return exitOK, c.manual().Write(os.Stdout, c.completion)
	case c.version:
		fmt.Printf("dvsniff %s, for the Diverge Provider Protocol %s\n", fullVersion(), protocol)
	case c.rules:
		text.Rules(os.Stdout, colourful(os.Stdout))
	case c.schema:
		fmt.Print(report.Schema)
	case c.plugin:
		fmt.Print(wireshark.Plugin())
	case c.listInterfaces:
		return exitOK, listInterfaces(os.Stdout)
	case c.iface == "" && len(c.files) == 0:
		return 0, errors.New("nothing to read: name a capture file, - for standard input, or an interface with -i\nsee dvsniff -h")
	default:
		return analyse(c)
	}
	return exitOK, nil
}

// fullVersion adds the commit, where the build recorded one.
func fullVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%s+%.12s", version, setting.Value)
			}
		}
	}
	return version
}

func message(line string) string { return "dvsniff: " + report.Printable(line) }

func errorMessage(err error) string {
	lines := strings.Split(err.Error(), "\n")
	for i := range lines {
		lines[i] = message(lines[i])
	}
	return strings.Join(lines, "\n")
}

func colourful(f *os.File) bool { return console.IsTerminal(f) && os.Getenv("NO_COLOR") == "" }

func listInterfaces(w io.Writer) error {
	interfaces, err := live.Interfaces()
	for _, i := range interfaces {
		state := "down"
		if i.Up {
			state = "up"
		}
		details := strings.Trim(fmt.Sprint(i.Addresses), "[]") + " " + i.Description
		fmt.Fprintln(w, report.Printable(strings.TrimSpace(fmt.Sprintf("%-16s %-5s %s", i.Name, state, strings.TrimSpace(details)))))
	}
	return err
}
