package dissect

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/relay"
	"dvsniff/dissect/internal/scope"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/violation"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

func elapsed(from, to int64) Millis { return MillisOf(max(0, time.Duration(to-from))) }

// locate returns the file and the packet number under which a reader finds a packet.
func (d *Dissector) locate(at reassembly.Position) (input string, packet uint64) {
	if d.options.Locate != nil {
		if file, number, found := d.options.Locate(at); found {
			return file, number
		}
	}
	if at.Input >= 0 && at.Input < len(d.options.Inputs) {
		input = d.options.Inputs[at.Input]
	}
	return input, at.Packet
}

// time returns a packet's time as its own file has it.
func (d *Dissector) time(at reassembly.Position) Time {
	return Time(at.Time - int64(d.corrections.Of(at)))
}

func (d *Dissector) span(first, last reassembly.Position) Span {
	s := Span{Start: d.time(first), Duration: elapsed(first.Time, last.Time)}
	s.Input, s.FirstPacket = d.locate(first)
	s.LastInput, s.LastPacket = d.locate(last)
	if s.LastInput == s.Input {
		s.LastInput = ""
	}
	return s
}

// mark is a packet that a finding refers to.
type mark struct {
	at   reassembly.Position
	what string
}

func (d *Dissector) finding(id RuleID, at reassembly.Position, message string, related ...mark) *Finding {
	rule, _ := id.Rule()
	f := &Finding{Rule: id, Severity: rule.Severity, Message: message, Related: []Related{}, InputIndex: at.Input, InputPacket: at.Packet, Time: d.time(at)}
	f.Input, f.Packet = d.locate(at)
	f.Filter = "frame.number == " + strconv.FormatUint(f.Packet, 10)
	for _, m := range related {
		if !scope.Seen(m.at) {
			continue
		}
		r := Related{What: m.what}
		r.Input, r.Packet = d.locate(m.at)
		f.Related = append(f.Related, r)
		if r.Input == f.Input && r.Packet != f.Packet {
			f.Filter += " || frame.number == " + strconv.FormatUint(r.Packet, 10)
		}
	}
	return f
}

// downgrade turns a violation into a warning that says why.
func (f *Finding) downgrade(why string) {
	if why != "" && f.Severity == Violation {
		f.Severity, f.Message = Warning, words.Downgraded(f.Message, why)
	}
}

func (d *Dissector) emit(f *Finding) {
	d.checks.finding(f)
	if d.events.Finding != nil {
		d.events.Finding(f)
	}
}

// emitOn reports a finding about a scope, which may be nil.
func (d *Dissector) emitOn(x *endpoint.Exchange, f *Finding) {
	if x != nil && f.Severity == Violation && !slices.Contains(d.options.Ignore, f.Rule) {
		x.Violations++
	}
	if x != nil && x.Connect != nil {
		d.checks.connectFinding(x, f)
	}
	d.emit(f)
}

func (d *Dissector) step(k *endpoint.Socket, client endpoint.Client, s *endpoint.Step) Step {
	r := Step{
		Connection: k.ID, Time: d.time(s.At), What: words.Step(s, &k.Naming),
		From: party(k, client, s.Sender), To: party(k, client, s.Sender.Peer()),
	}
	r.Input, r.Packet = d.locate(s.At)
	return r
}

// steps lists the frames of a scope.
func (d *Dissector) steps(k *endpoint.Socket, context endpoint.Context) []Step {
	var steps []Step
	for i := range context.Steps {
		steps = append(steps, d.step(k, context.Client, &context.Steps[i]))
	}
	if context.Omitted > 0 {
		steps[context.Resume].Omitted = context.Omitted
	}
	return steps
}

// violationFinding words a violation that showed in a packet, on the scope with the given number. Withheld is about the frame
// that is at fault, which in a tunnel is the inner one.
func (c *conn) violationFinding(v *endpoint.Violation, at reassembly.Position, number uint32, sender Party, withheld bool) *Finding {
	facts := &words.Facts{Violation: &v.Violation, Outer: number, Inner: v.Tunnel != nil, Withheld: withheld, Party: string(sender), Earlier: c.d.wordPacket(v.After, at)}
	rule, sentence, earlier := facts.Describe()
	f := c.d.finding(RuleID(rule), at, sentence, mark{v.After, earlier})
	f.Connection, f.Daemon, f.Blame = c.stream.TCP.ID, v.Exchange.Daemon(), Party(v.Sender.String())
	if facts.Inner || !withheld && v.Kind != violation.ShortFrame {
		f.Scope = &number
	}
	if facts.Inner && !withheld && f.Rule != InnerFrameMalformed && f.Rule != InnerAuth {
		f.InnerScope = new(v.Scope)
	}
	f.Context = c.d.steps(&c.scopes, v.Context)
	return f
}

// reportViolation reports a violation by the frame being checked, and adds its rule to those that the frame is listed with.
func (c *conn) reportViolation(v *endpoint.Violation, step *endpoint.Step, m *recognise.Frame, broke []RuleID) []RuleID {
	sender, t, withheld := party(&c.scopes, endpoint.AnyClient, v.Sender), v.Tunnel, step.Withheld
	switch {
	case t != nil:
		sender, withheld = innerParty(v.Sender), step.InnerWithheld
	case c.stream.Recogniser.Stage() != recognise.RolesKnown:
		sender = c.sideName(m.From)
	}
	f := c.violationFinding(v, m.At, c.d.frame.Scope, sender, withheld)
	f.Context = append(f.Context, c.d.step(&c.scopes, v.Context.Client, step))
	f.Context[len(f.Context)-1].Offending = true
	if m.InDoubt {
		f.downgrade(words.Downgrades[violation.DoubtfulFrame])
	}
	f.downgrade(words.Downgrades[v.Downgrade])
	switch {
	case t != nil:
		if !c.reportInTunnel(v, f) {
			return broke
		}
	case v.Downgrade == violation.ReferenceDoesIt, v.Downgrade == violation.UnseenRequest:
		c.countLateFrame(v, f)
	default:
		c.d.emitOn(v.Exchange, f)
	}
	return append(broke, f.Rule)
}

// reportInTunnel judges an inner frame once: where it enters the provider, or else where it leaves if that is all the
// capture has. It returns false if the finding is likely to be made on the other socket.
func (c *conn) reportInTunnel(v *endpoint.Violation, f *Finding) bool {
	t, x := v.Tunnel, v.Exchange
	f.Blame = innerParty(v.Sender)
	if peer := c.d.peer(t.End); peer != nil {
		f.PeerConnection = peer.Conn.ID
	}
	if t.End.Enters(v.Sender) {
		c.d.emitOn(x, f)
		return true
	}
	c.d.auditor.CheckEntry(t.End, v.Sender, func(entry relay.Entry) {
		if entry == relay.NotFound {
			f.downgrade(downgradeNotFound)
		}
		if entry != relay.Judged {
			c.d.emitOn(x, f)
		}
	})
	return !c.d.auditor.PeerInSight(t.End)
}

// reportAtEnd reports a violation that the socket's end has shown on a connect.
func (c *conn) reportAtEnd(v *endpoint.Violation) {
	c.d.emitOn(v.Exchange, c.violationFinding(v, c.stream.End.At, v.Scope, party(&c.scopes, endpoint.Connector, v.Sender), false))
}

// wordPacket names a packet in a sentence about another, with its file if that differs.
func (d *Dissector) wordPacket(at, about reassembly.Position) string {
	if !scope.Seen(at) {
		return words.UnseenPacket
	}
	input, packet := d.locate(at)
	if other, _ := d.locate(about); input == other {
		input = ""
	}
	return words.Packet(packet, input)
}

// note returns a note about a Diverge connection.
func (c *conn) note(rule RuleID, at reassembly.Position, message string) *Finding {
	f := c.d.finding(rule, at, message)
	f.Connection = c.stream.TCP.ID
	return f
}

func (c *conn) notePartial(rule RuleID, at reassembly.Position, message string) {
	f := c.note(rule, at, message)
	f.Partial = true
	c.d.emit(f)
}

func (d *Dissector) streamNote(n *stream.Note) {
	rule, message := words.StreamNote(n)
	f := d.finding(RuleID(rule), n.At, message)
	f.Connection, f.Partial, f.Filter = n.Connection, n.Partial, cmp.Or(n.Filter, f.Filter)
	d.emit(f)
}
