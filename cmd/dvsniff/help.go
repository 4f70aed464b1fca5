package main

import (
	"fmt"
	"io"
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
		fmt.Fprintf(w, "\n%s:\n%s", group.title, group.set.FlagUsagesWrapped(110))
	}
	fmt.Fprint(w, helpTail)
}
