package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"
)

const helpHead = `dvsniff checks Diverge Provider Protocol ` + protocol + ` traffic and says who broke which rule in which packet.

Usage:
  dvsniff [flags] FILE...     read pcap or pcapng files, or a folder, as one timeline; - is standard input
  dvsniff [flags] -i IFACE    capture live until interrupted

Examples:
  dvsniff incident.pcap -o report.json -o report.html
  dvsniff incident.pcap --frames --scope 3
  dvsniff incident.pcap --evidence evidence.pcapng
  dvsniff --keylog sslkeys.log wss.pcap
  sudo dvsniff -i eth0 --port 14979 -w saved.pcapng
  ssh provider sudo tcpdump -U -w - port 14979 | dvsniff -
`

const helpTail = `
Exit status:
  0  no violation (the verdict is clean, or partial if something could not be read)
  1  at least one violation; see --fail-on
  2  could not do the job
  3  no Diverge frame could be checked
`

func printHelp(w io.Writer, groups []flagGroup) {
	fmt.Fprint(w, helpHead)
	for _, group := range groups {
		fmt.Fprintf(w, "\n%s:\n", group.title)
		// pflag's own listing aligns each group differently, and shows every switch as [=true|false].
		group.set.VisitAll(func(flag *pflag.Flag) {
			placeholder, usage := pflag.UnquoteUsage(flag)
			short := "   "
			if flag.Shorthand != "" {
				short = "-" + flag.Shorthand + ","
			}
			if flag.NoOptDefVal != "" {
				placeholder = ""
			}
			if !slices.Contains([]string{"", "[]", "0", "0s", "false"}, flag.DefValue) {
				usage += " (default " + flag.DefValue + ")"
			}
			fmt.Fprintf(w, "  %s %-22s %s\n", short, "--"+flag.Name+" "+placeholder, usage)
		})
	}
	fmt.Fprint(w, helpTail)
}
