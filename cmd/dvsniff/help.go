package main

import (
	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/manual"
	"dvsniff/internal/report"
	"dvsniff/internal/report/formats"
)

// manual describes the command line, for the help, the man page and the completions.
func (c *config) manual() *manual.Program {
	return &manual.Program{
		Name: "dvsniff", Version: version, Groups: c.flags, Words: flagWords(),
		Purpose: "checks Diverge Provider Protocol " + protocol + " traffic: who broke which rule, and what is stuck",
		Usage: []manual.Entry{
			{Term: "[flags] FILE...", Text: "read captures or a folder as one timeline; - is stdin"},
			{Term: "[flags] -i IFACE", Text: "capture live until interrupted"},
			{Term: "[flags] -i IFACE -- COMMAND...", Text: "capture while COMMAND runs, as a gate for its tests"},
		},
		Examples: []string{
			"dvsniff incident.pcap -o report.json -o report.html",
			"dvsniff incident.pcap --frames --connection 2 --scope 3",
			"dvsniff incident.pcap --evidence vendor.pcapng",
			"dvsniff --keylog sslkeys.log wss.pcap",
			"sudo dvsniff -i eth0 --port 14979 -w saved.pcapng",
			"sudo dvsniff -i any --port 14979 --serve 8080 --incidents incidents",
			"sudo dvsniff -i lo -o dvsniff.xml -- make test",
			"ssh provider sudo tcpdump -U -w - port 14979 | dvsniff -",
		},
		Daily: []manual.Entry{
			{Term: "interface", Text: "capture live until interrupted; any takes every interface"},
			{Term: "port", Text: "look only at this TCP port"},
			{Term: "write", Text: "save the packets, credentials included"},
			{Term: "keylog", Text: "decrypt wss with these TLS secrets"},
			{Term: "full", Text: "print the whole report, not just one screen"},
			{Term: "since", Text: "look from then on: 14:13:20 (UTC), or 1h for the last hour; also --until"},
			{Term: "daemon", Text: "list the work of one daemon"},
			{Term: "result", Text: "list the work that ended so: refused, error, cut, pending..."},
			{Term: "frames", Text: "list every frame; with --connection ID --scope N, one tunnel's transcript"},
			{Term: "output", Text: "also write a report: .html, .md, .json, .xml or .txt"},
			{Term: "evidence", Text: "write the packets behind the report, without secrets"},
			{Term: "rules", Text: "explain every rule and problem"},
		},
		Statuses: []manual.Entry{
			{Term: "0", Text: "no violation (the verdict is clean, or partial if something could not be read)"},
			{Term: "1", Text: "at least one violation; see --fail-on"},
			{Term: "2", Text: "could not do the job"},
			{Term: "3", Text: "no Diverge frame could be checked"},
			{Term: "any", Text: "that of a COMMAND that failed, or 128 plus the signal that ended it"},
		},
		Signals: []manual.Entry{
			{Term: "INT, TERM, HUP", Text: "stop, and write every report; a second INT or TERM ends the program at once"},
			{Term: "with COMMAND", Text: "INT, TERM, HUP and QUIT go to it; a second one kills it, and the reports are written"},
			{Term: "USR1", Text: "write the -o reports as they stand, and go on"},
		},
		Environment: []manual.Entry{
			{Term: "NO_COLOR", Text: "if not empty, turns colour off"},
			{Term: "SUDO_UID", Text: "with SUDO_GID, the user who runs a COMMAND and owns the files"},
		},
		Files: []manual.Entry{
			{Term: "/etc/default/dvsniff", Text: "sets DVSNIFF_CAPTURE and DVSNIFF_OUTPUTS, the flags of dvsniff.service"},
			{Term: "/var/lib/dvsniff", Text: "the service's reports and incidents"},
			{Term: "/usr/share/dvsniff", Text: "alert rules for Prometheus, and the plugin for Wireshark"},
			{Term: "/usr/share/doc/dvsniff", Text: "the full manual"},
		},
	}
}

// flagWords gives what the shells offer for each placeholder.
func flagWords() map[string][]string {
	words := map[string][]string{
		"LAYOUT": {string(codec.L18), string(codec.L23)},
		"SHELL":  {string(manual.Bash), string(manual.Zsh), string(manual.Fish)},
	}
	for _, format := range formats.All {
		words["FORMAT"] = append(words["FORMAT"], format.Name)
	}
	for _, rule := range dissect.Rules() {
		words["RULE"] = append(words["RULE"], string(rule.ID))
	}
	for _, rule := range dissect.ProblemRules() {
		words["RULE"] = append(words["RULE"], string(rule.Kind))
	}
	for _, level := range report.FailLevels {
		words["LEVEL"] = append(words["LEVEL"], string(level))
	}
	for _, outcome := range report.ScopeOutcomes {
		words["OUTCOME"] = append(words["OUTCOME"], string(outcome))
	}
	for _, result := range dissect.WorkResults() {
		words["RESULT"] = append(words["RESULT"], string(result))
	}
	return words
}
