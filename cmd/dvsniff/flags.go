package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/budget"
	"dvsniff/internal/manual"
	"dvsniff/internal/report"
	"dvsniff/internal/report/formats"
	"dvsniff/internal/sensor/incidents"
	"dvsniff/internal/sensor/live"
	"dvsniff/internal/sensor/savefile"
	"dvsniff/reassembly"
)

// config is the command line.
type config struct {
	flags []manual.Group
	given []string // the flags that bear on the result, for the report

	help, shortHelp, version, rules, schema, plugin, manPage, listInterfaces bool
	completion                                                               manual.Form

	files   []string
	command []string // to capture during, with its arguments

	iface, expression string
	promiscuous       bool
	ringBytes         int
	duration          time.Duration

	save           savefile.Options
	serve, metrics string
	metricsDaemons int
	incidents      incidents.Options

	format   formats.Format
	outputs  []string
	failOn   report.FailOn
	full     bool
	frames   bool
	evidence string
	force    bool
	scrub    bool

	dissect dissect.Options
	report  report.Options
}

func (c *config) group(title string) *pflag.FlagSet {
	set := pflag.NewFlagSet(title, pflag.ContinueOnError)
	set.SortFlags = false
	c.flags = append(c.flags, manual.Group{Title: title, Set: set})
	return set
}

func (c *config) define() {
	f := c.group("Input")
	f.StringArrayVarP(&c.files, "read", "r", nil, "read `FILE`; the same as naming it without a flag")
	f.Var(each(&c.dissect.Reassembly.Ports, parsePort), "port", "look only at TCP port `N` (repeatable)")
	f.Var(each(&c.dissect.Reassembly.Hosts, parseHost), "host", "look only at this `ADDR` or CIDR prefix (repeatable)")
	f.StringArrayVar(&c.dissect.KeyLogs, "keylog", nil, "decrypt wss with the SSLKEYLOGFILE secrets in `FILE`")
	f.Var(one(&c.dissect.Layout, "", oneOf(codec.L18, codec.L23)), "layout", "name endpoints by this tag `LAYOUT`: L18 or L23")

	f = c.group("Live capture")
	f.StringVarP(&c.iface, "interface", "i", "", "capture on `IFACE` until interrupted, or while a command runs; lo and any work too")
	f.BoolVarP(&c.listInterfaces, "list-interfaces", "D", false, "list the interfaces")
	f.DurationVar(&c.duration, "duration", 0, "stop after this `TIME`, such as 90s or 2h")
	f.Uint64VarP(&c.dissect.MaxPackets, "count", "c", 0, "stop after `COUNT` packets")
	f.BoolVar(&c.promiscuous, "promiscuous", false, "also capture traffic for other hosts")
	f.Var(one(&c.ringBytes, fmt.Sprint(live.DefaultRingBytes>>20, "MiB"), parseSize), "ring-size", "`SIZE` of the kernel's packet buffer")
	f.StringVarP(&c.expression, "filter", "f", "", "tcpdump `EXPRESSION` (builds with -tags libpcap only)")

	f = c.group("Leaving it running")
	f.StringVarP(&c.save.Name, "write", "w", "", "save the packets to `FILE` as pcapng")
	f.Var(one(&c.save.Size, "", parseLargeSize), "rotate-size", "with -w, start a new numbered file at this `SIZE`")
	f.Var(one(&c.save.Count, "", parsePositive), "rotate-count", "keep only the last `N` of those files")
	f.StringVar(&c.serve, "serve", "", "serve the report so far at `ADDR`; a bare port means loopback")
	f.StringVar(&c.metrics, "metrics", "", "serve Prometheus metrics at `ADDR`; a bare port means loopback")
	f.Var(one(&c.metricsDaemons, "", parsePositive), "metrics-daemons", "give up to `N` daemons metrics under their own names")
	f.StringVar(&c.incidents.Folder, "incidents", "", "save a report and evidence in `DIR` when a violation or a problem begins")
	f.Var(one(&c.incidents.MaxBytes, fmt.Sprint(incidents.DefaultMaxBytes>>20, "MiB"), parseLargeSize), "incidents-size", "remove the oldest incidents past this total `SIZE`")
	f.DurationVar(&c.incidents.Quiet, "incidents-quiet", incidents.DefaultQuiet, "a fault is a new incident only after this `TIME` without it")

	f = c.group("Output")
	f.Var(one(&c.format, "text", formats.Named), "format", "`FORMAT` of standard output: "+formats.Names())
	f.StringArrayVarP(&c.outputs, "output", "o", nil, "also write a report to `FILE`: "+formats.Extensions()+" (repeatable)")
	f.Var(one(&c.failOn, string(report.OnViolation), parseFailOn), "fail-on", "`LEVEL` that earns exit status 1: violation, warning, problem, partial, a list of those, or never")
	f.Var(eachItem(c.ignore), "ignore", "leave out the findings of a `RULE`, or a kind of problem (repeatable)")
	f.Var(one(&c.dissect.Stall, dissect.DefaultStall.String(), parseTime), "stall", "`TIME` that a wait may last before it is a problem")
	f.BoolVar(&c.full, "full", false, "print the whole text report, not just one screen")
	f.BoolVar(&c.frames, "frames", false, "list every frame, too; with one --connection and one --scope, give its transcript")
	f.BoolVar(&c.dissect.Payloads, "show-payloads", false, "list frames with their payloads, credentials included")
	f.BoolVar(&c.dissect.Errors, "show-errors", false, "show the bodies of errors, which may echo credentials")
	f.StringVar(&c.evidence, "evidence", "", "write the packets behind violations and problems, or those that narrowing selects, to `FILE` as commented pcapng")
	f.BoolVar(&c.scrub, "scrub", true, "leave every secret out of evidence and incidents; --scrub=false keeps the real packets")
	f.BoolVar(&c.force, "force", false, "let -w or --evidence replace a capture, though never an input")
	f.BoolVar(&c.dissect.Hash, "hash", false, "record each input's SHA-256")

	f = c.group("Narrowing (everything is still tracked and counted)")
	n := &c.report.Narrowing
	f.Var(each(&n.Connections, parseNumber[uint64]), "connection", "list only the connection with this `ID` (repeatable)")
	f.Var(each(&n.Scopes, parseNumber[uint32]), "scope", "list only scope number `N` (repeatable)")
	f.StringArrayVar(&n.Daemons, "daemon", nil, "list only scopes for the daemon `NAME` (repeatable)")
	f.Var(one(&n.Since, "", report.ParseMoment), "since", "list from `TIME`: 2026-09-21T14:13:20Z, 14:13:20 (UTC), +1.5s, or 1h before the end")
	f.Var(one(&n.Until, "", report.ParseMoment), "until", "list up to `TIME`; either flag adds the figures for that window")
	f.Var(each(&n.Outcomes, oneOf(report.ScopeOutcomes[:]...)), "outcome", "list only scopes with this `OUTCOME`: closed, refused, unserved, cut, open or unknown")
	f.Var(each(&n.Results, oneOf(dissect.WorkResults()...)), "result", "list only scopes with this `RESULT`, their own or a call's: ok, refused, error, unserved, abandoned, cut, pending or unknown")
	f.Var(&value{set: func(text string) error {
		n.From = append(n.From, parseCaller(text))
		return nil
	}}, "from", "list only the scopes of a `CALLER`: a name, an address or a CIDR prefix (repeatable)")
	f.Var(one(&n.SlowerThan, "", parseTime), "slower-than", "list only scopes in which a request or a call waited longer than `TIME`")

	f = c.group("Limits")
	limit := func(target *int, name string, value int, usage string) {
		f.Var(one(target, fmt.Sprint(value), parsePositive), name, usage)
	}
	f.Var(one(&c.dissect.MaxMemory, fmt.Sprint(dissect.DefaultMaxMemory>>30, "GiB"), parseMemory), "max-memory", "`SIZE` of all the memory for reading, checking, listing and evidence; the other limits apply within it")
	limit(&c.report.MaxListed, "max-listed", report.DefaultMaxListed, "list `N` connections, scopes, and findings per rule")
	limit(&c.dissect.MaxCalls, "max-calls", dissect.DefaultMaxCalls, "`N` calls listed per tunnel")
	limit(&c.dissect.Reassembly.MaxConnections, "max-connections", reassembly.DefaultMaxConnections, "`N` open TCP connections")
	limit(&c.dissect.MaxScopes, "max-scopes", dissect.DefaultMaxScopes, "`N` open scopes")
	limit(&c.dissect.Reassembly.MaxQueuedSegments, "max-queued", reassembly.DefaultMaxQueuedSegments, "`N` segments waiting for earlier bytes")
	limit(&c.dissect.MaxRelayFrames, "max-relay-frames", dissect.DefaultMaxRelayFrames, "`N` relayed frames waiting for the other socket")
	limit(&c.dissect.MaxUnpaired, "max-unpaired", dissect.DefaultMaxUnpaired, "`N` tunnels waiting for their other socket")
	f.Var(one(&c.dissect.MaxMessage, fmt.Sprint(dissect.DefaultMaxMessage>>20, "MiB"), parseSize), "max-message", "`SIZE` of a message that has to be buffered or inflated")
	f.Var(one(&c.dissect.MaxBuffered, fmt.Sprint(dissect.DefaultMaxBuffered>>20, "MiB"), parseSize), "max-buffered", "`SIZE` of all buffered messages and deflate state")
	f.DurationVar(&c.dissect.Reassembly.IdleTimeout, "idle-timeout", reassembly.DefaultIdleTimeout, "`TIME` after which a silent connection is given up")

	f = c.group("Information")
	f.BoolVar(&c.rules, "rules", false, "explain every rule and problem, and what to look at next")
	f.BoolVar(&c.schema, "schema", false, "print the JSON Schema of the report")
	f.BoolVar(&c.plugin, "wireshark-plugin", false, "print a Lua dissector that shows Diverge in Wireshark")
	f.BoolVar(&c.manPage, "man-page", false, "print the man page, as roff")
	f.Var(one(&c.completion, "", oneOf(manual.Bash, manual.Zsh, manual.Fish)), "completion", "print completions for a `SHELL`: bash, zsh or fish")
	f.BoolVar(&c.version, "version", false, "print the version")
	f.BoolVarP(&c.shortHelp, "usage", "h", false, "print the flags of daily use")
	f.BoolVar(&c.help, "help", false, "print every flag")
}

// unrecorded are the flags that only say where things come from or go, so that reports of one input stay comparable.
var unrecorded = []string{"read", "format", "output", "full"}

func parseFlags(args []string) (*config, error) {
	c := &config{given: []string{}}
	c.define()
	all := pflag.NewFlagSet("dvsniff", pflag.ContinueOnError)
	all.SetOutput(io.Discard)
	for _, group := range c.flags {
		all.AddFlagSet(group.Set)
	}
	err := all.ParseAll(args, func(flag *pflag.Flag, value string) error {
		switch {
		case slices.Contains(unrecorded, flag.Name):
		case flag.NoOptDefVal != "" && value == flag.NoOptDefVal:
			c.given = append(c.given, "--"+flag.Name)
		default:
			c.given = append(c.given, "--"+flag.Name+"="+value)
		}
		return all.Set(flag.Name, value)
	})
	if err != nil {
		return nil, err
	}
	names := all.Args()
	if dash := all.ArgsLenAtDash(); dash >= 0 && c.iface != "" {
		names, c.command = names[:dash], names[dash:]
		if len(c.command) == 0 {
			return nil, errors.New("no command follows --; name one, as in dvsniff -i lo -- npm test, or leave the -- out")
		}
	}
	c.files = append(c.files, names...)
	c.frames = c.frames || c.dissect.Payloads
	c.report.Memory, c.report.NoLimitNote = c.memory().Report(), slices.Contains(c.dissect.Ignore, dissect.LimitReached)
	switch {
	case c.iface != "" && len(c.files) > 0:
		return nil, fmt.Errorf("-i %s and the file %s cannot be read together; to filter a live capture, use --port or --host; to run a command, put -- before it", c.iface, c.files[0])
	case c.iface == "" && (c.expression != "" || c.promiscuous || all.Changed("ring-size")):
		return nil, errors.New("-f, --promiscuous and --ring-size are for live capture with -i; to filter a file, use --port or --host")
	case c.save.Size > 0 && c.save.Name == "", c.save.Count > 0 && c.save.Size == 0:
		return nil, errors.New("rotation needs a file and a size, as in -w saved.pcapng --rotate-size 100MiB --rotate-count 10")
	case c.metricsDaemons > 0 && c.metrics == "":
		return nil, errors.New("--metrics-daemons needs --metrics ADDR")
	case c.incidents.Folder == "" && (all.Changed("incidents-size") || all.Changed("incidents-quiet")):
		return nil, errors.New("--incidents-size and --incidents-quiet need --incidents DIR")
	case c.scrub && all.Changed("scrub") && c.evidence == "" && c.incidents.Folder == "":
		return nil, errors.New("--scrub needs --evidence FILE or --incidents DIR; reports hold no secrets anyway, and -w is never scrubbed")
	case c.duration < 0 || c.dissect.Reassembly.IdleTimeout <= 0:
		return nil, errors.New("--duration and --idle-timeout must be above zero")
	}
	return c, nil
}

func (c *config) memory() budget.Total { return budget.Total(c.dissect.MaxMemory) }

// detail gives no transcript of packets that arrive as they are sent, since their frames are listed as they come.
func (c *config) detail(streaming bool) report.Detail {
	switch n := &c.report.Narrowing; {
	case c.full:
		return report.InFull
	case c.frames && len(n.Connections) == 1 && len(n.Scopes) == 1 && !streaming:
		return report.Transcript
	case n.Active():
		return report.WhatIsSelected
	}
	return report.OneScreen
}

func (c *config) tool() report.Tool {
	return report.Tool{Name: "dvsniff", Version: fullVersion(), Protocol: protocol, Flags: c.given}
}

func (c *config) hasOutputBesideStdout() bool {
	return len(c.outputs) > 0 || cmp.Or(c.evidence, c.save.Name, c.serve, c.metrics, c.incidents.Folder) != ""
}

func (c *config) liveOptions() live.Options {
	return live.Options{
		Interface: c.iface, Promiscuous: c.promiscuous, RingBytes: c.ringBytes,
		Ports: c.dissect.Reassembly.Ports, Hosts: c.dissect.Reassembly.Hosts, Expression: c.expression,
	}
}
