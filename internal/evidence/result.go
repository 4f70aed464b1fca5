package evidence

import (
	"fmt"
	"strings"
)

// Result says what an evidence file holds.
type Result struct {
	Connections, Packets int

	Excerpt  bool // packets of those connections are missing, because they came from bounded rings
	Part     bool // narrowing left packets of those connections out
	Shifted  bool // times were moved onto the first input's clock
	Scrubbed bool
	Narrowed bool

	// Unshown counts the violations and problems that dvsniff does not find again in the file, and Invented those that it
	// finds only there.
	Unshown, Invented int
	Miscounted        int // problems that it finds again with other figures
	ScopesUnshown     int // selected scopes that it does not find again
}

// Faithful reports whether dvsniff finds in the file just what it should.
func (r Result) Faithful() bool { return r.Unshown+r.Invented+r.Miscounted+r.ScopesUnshown == 0 }

func (r Result) String() string {
	if r.Connections == 0 && r.Faithful() {
		if r.Narrowed {
			return "has no packets, since nothing matches the narrowing flags"
		}
		return "has no packets, since there is no violation or problem; narrowing flags such as --daemon select packets without one"
	}
	text := fmt.Sprintf("has %d packets of %d connections", r.Packets, r.Connections)
	if r.Connections == 1 {
		text = fmt.Sprintf("has %d packets of one connection", r.Packets)
	}
	switch {
	case r.Excerpt:
		text += " (the opening and the packets around each violation or problem; -w saves everything)"
	case r.Part:
		text += " (the opening and the packets around what was listed)"
	}
	clauses := []string{text}
	if r.Shifted {
		clauses = append(clauses, "its times are all on the first input's clock")
	}
	if r.Unshown > 0 {
		clauses = append(clauses, fmt.Sprintf("dvsniff will not find %d of the violations and problems in it again, so send the report with it", r.Unshown))
	}
	if r.ScopesUnshown > 0 {
		clauses = append(clauses, fmt.Sprintf("%d of the selected scopes are not whole in it", r.ScopesUnshown))
	}
	if r.Invented > 0 {
		clauses = append(clauses, fmt.Sprintf("it seems to show %d violations or problems that the whole capture does not, so trust only those with a comment", r.Invented))
	}
	if r.Miscounted > 0 {
		clauses = append(clauses, fmt.Sprintf("%d of the problems will have other figures in it", r.Miscounted))
	}
	secrecy := "it holds credentials in clear, so it has mode 0600: share it with care"
	if r.Scrubbed {
		secrecy = "it is scrubbed of credentials and payloads, and still names daemons, volumes, images and addresses"
	}
	return strings.Join(append(clauses, secrecy), "; ")
}
