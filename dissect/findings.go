package dissect

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"dvsniff/codec"
	"dvsniff/reassembly"
)

// maxText bounds an identity or a name from the wire.
const maxText = 256

func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// quote makes text from the wire safe to put in a sentence.
func quote(text string) string { return strconv.Quote(text) }

func elapsed(from, to int64) Millis { return MillisOf(max(0, time.Duration(to-from))) }

func (d *Dissector) inputName(at reassembly.Position) string {
	if at.Input < len(d.options.Inputs) {
		return d.options.Inputs[at.Input]
	}
	return ""
}

// packet names a packet in a sentence about another, with its file if that differs.
func (d *Dissector) packet(at, about reassembly.Position) string {
	name := "packet " + strconv.FormatUint(at.Packet, 10)
	if at.Input != about.Input {
		name += " of " + d.inputName(at)
	}
	return name
}

func (d *Dissector) span(first, last reassembly.Position) Span {
	s := Span{
		Input: d.inputName(first), FirstPacket: first.Packet, LastPacket: last.Packet,
		Start: Time(first.Time), Duration: elapsed(first.Time, last.Time),
	}
	if last.Input != first.Input {
		s.LastInput = d.inputName(last)
	}
	return s
}

func (d *Dissector) finding(id RuleID, at reassembly.Position, message string, related ...mark) *Finding {
	rule, _ := id.Rule()
	f := &Finding{
		Rule: id, Severity: rule.Severity, Message: message, Related: []Related{},
		Input: d.inputName(at), InputIndex: at.Input, Packet: at.Packet, Time: Time(at.Time),
	}
	f.Filter = fmt.Sprintf("frame.number == %d", at.Packet)
	for _, m := range related {
		f.Related = append(f.Related, Related{Input: d.inputName(m.at), Packet: m.at.Packet, What: m.what})
		if m.at.Input == at.Input && m.at.Packet != at.Packet {
			f.Filter += fmt.Sprintf(" || frame.number == %d", m.at.Packet)
		}
	}
	return f
}

// excuse turns a violation into a warning that says why.
func (f *Finding) excuse(why string) {
	if why != "" && f.Severity == Violation {
		f.Severity = Warning
		f.Message += "; only a warning, because " + why
	}
}

func (d *Dissector) emit(f *Finding) {
	if d.events.Finding != nil {
		d.events.Finding(f)
	}
}

func (d *detail) emit(f *Finding) {
	if f.Severity == Violation {
		d.violations++
	}
	d.conn.d.emit(f)
}

// emitNote reports a note about this connection. Only Diverge connections are listed, so only they are named by ID.
func (c *conn) emitNote(f *Finding) {
	if c.diverge {
		f.Connection = c.tcp.ID
	} else {
		f.Filter = c.filter()
	}
	c.d.emit(f)
}

func (c *conn) emitPartial(f *Finding) {
	f.Partial = true
	c.emitNote(f)
}

func (c *conn) scopeFinding(id RuleID, at reassembly.Position, d *detail, number uint32, message string, related ...mark) *Finding {
	f := c.d.finding(id, at, message, related...)
	f.Connection, f.Scope = c.tcp.ID, &number
	if d != nil {
		f.Daemon = d.daemon
	}
	return f
}

// frameFinding builds the finding for the frame being checked. The detail and the trail may be nil.
func (c *conn) frameFinding(b *breach, d *detail, t *trail, message string) *Finding {
	cur := &c.current
	f := c.scopeFinding(b.rule, cur.at, d, cur.Scope, message, b.related...)
	f.Blame, f.Context = Party(b.sender.String()), c.context(t, &cur.step)
	if cur.doubtful {
		f.excuse(excuseDoubtful)
	}
	f.excuse(b.excuse)
	cur.findings = append(cur.findings, b.rule)
	return f
}

// breach reports a rule broken on one of the socket's own scopes.
func (c *conn) breach(b *breach) {
	message := fmt.Sprintf("scope %d %s", b.number, b.text)
	if b.scope == nil {
		c.d.emit(c.frameFinding(b, nil, nil, message))
		return
	}
	d := b.scope.detail
	if cur := &c.current; d.connect != nil && cur.step.meaning == plainFrame && cur.Type == codec.Response {
		if response, err := codec.DecodeConnectResponse(cur.Payload); err == nil {
			cur.step.meaning = eventMeanings[response.Tag]
		}
	}
	c.enter(b.scope)
	d.emit(c.frameFinding(b, d, &d.trail, message))
}

// breachOutsideScope reports a frame that has no place on any scope.
func (c *conn) breachOutsideScope(rule RuleID, text string) {
	cur := &c.current
	sender := Party(cur.sender.String())
	if !c.rolesKnown {
		sender = c.sideName(cur.message.From)
	}
	f := c.frameFinding(&breach{rule: rule, sender: cur.sender}, nil, nil, fmt.Sprintf("the %s %s", sender, text))
	if rule == FrameShort {
		f.Scope = nil
	}
	c.d.emit(f)
}

func (c *conn) endpoints() string {
	return c.tcp.Endpoints[c.dialer].String() + " > " + c.tcp.Endpoints[c.dialer.Peer()].String()
}

// filter returns the Wireshark display filter for the whole connection.
func (c *conn) filter() string {
	text := make([]byte, 0, 128)
	for _, side := range [...]reassembly.Side{c.dialer, c.dialer.Peer()} {
		endpoint, field := c.tcp.Endpoints[side], "ip.addr == "
		if endpoint.Addr().Is6() {
			field = "ipv6.addr == "
		}
		if len(text) > 0 {
			text = append(text, " && "...)
		}
		text = endpoint.Addr().AppendTo(append(text, field...))
		text = strconv.AppendUint(append(text, " && tcp.port == "...), uint64(endpoint.Port()), 10)
	}
	return string(text)
}
