package dissect

import (
	"net/netip"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/endpoint"
	"dvsniff/dissect/internal/stream"
	"dvsniff/dissect/internal/stream/recognise"
	"dvsniff/dissect/internal/words"
	"dvsniff/reassembly"
)

// frameChecker is a connection as the stream.Consumer. It passes frames on to the scopes, and reports the results.
type frameChecker struct{ *conn }

func (c frameChecker) Recognised(dropped int) {
	c.d.totals.DivergeConnections++
	c.d.totals.OpenConnections++
	c.d.totals.Frames += uint64(dropped)
	c.d.unreported[c.stream.TCP.ID] = c.conn
	c.giveSecrets()
	c.setProtocol(diagnose.Unread)
}

var laterSigns = [...]recognise.Sign{
	endpoint.NoNovelty: recognise.NoSign, endpoint.CreditFrame: recognise.CreditFrame, endpoint.ConnectWithoutMode: recognise.ConnectWithoutMode,
}

func (c frameChecker) Frame(m *recognise.Frame) recognise.Sign {
	c.d.totals.Frames++

	f := &c.d.frame
	_ = f.Decode(m.Head) // A short message is known by its Size.
	f.At, f.Size, f.Sender, f.Doubtful, f.Serial = m.At, m.Size, m.Sender, m.InDoubt, c.stream.Traffic[0].Frames+c.stream.Traffic[1].Frames
	f.Digest, f.Unsized, f.Greeting, f.Connect = 0, m.Unsized, m.Greeting, m.Connect
	if m.Digested {
		f.Digest = m.Digest | 1
	}
	c.diagnoseGreeting(f)
	c.d.checking = c.conn
	did := &c.d.did
	c.take(f, did)
	var broke []RuleID
	for i := range did.Violations {
		broke = c.reportViolation(&did.Violations[i], &did.Step, m, broke)
	}
	if c.d.checking = nil; len(c.d.postponed) > 0 {
		c.reportPostponed()
	}
	if c.d.events.Frame != nil {
		c.d.events.Frame(c.frameRecord(m, f, did, broke))
	}
	sign := laterSigns[did.Novelty]
	f.Payload, f.Connect = nil, nil
	*did = endpoint.Result{}
	return sign
}

func (c frameChecker) take(f *endpoint.Frame, did *endpoint.Result) {
	if c.stream.Recogniser.Build() != recognise.Checked {
		did.Step = c.scopes.Unread(f)
		return
	}
	c.d.totals.CheckedFrames++
	if c.stream.Recogniser.Stage() != recognise.RolesKnown {
		c.scopes.TakeUnplaced(f, did)
		return
	}
	if !c.scopes.Provider.IsValid() || f.Type == codec.Request {
		c.scopes.Describe(&c.stream)
	}
	c.scopes.Take(f, did)
	if c.diagnosis.Protocol != diagnose.ToProvider {
		c.updateProtocol()
	}
	if did.Violations != nil || did.Meaning == endpoint.ToldError {
		c.diagnoseBadAnswer(f, did)
	}
}

func (c frameChecker) Lost(sender codec.Role) {
	c.scopes.Losses.Add(sender)
}

func (c frameChecker) RolesReversed() {
	c.scopes.Abandon()
	c.scopes.Provider = netip.AddrPort{}
	c.setProtocol(c.diagnosis.Protocol)
}

func (c frameChecker) LaterBuild(build recognise.Build, sign recognise.Sign, at reassembly.Position) {
	c.scopes.Abandon()
	if build == recognise.Sealed {
		c.notePartial(SealedBuild, at, words.Sealed(c.stream.Recogniser.Scheme()))
	} else {
		c.notePartial(LaterBuild, at, words.SignOfLaterBuild(sign))
	}
}

func (c frameChecker) Needs(f *codec.Frame) stream.Need { return c.scopes.Needs(f) }
func (c frameChecker) HasScope(number uint32) bool      { return c.scopes.HasScope(number) }
func (c frameChecker) Untouched() bool                  { return c.scopes.Untouched() }

func (c frameChecker) AnswersFreshRequest(f codec.Frame, after uint64) bool {
	return c.scopes.AnswersFreshRequest(f, after)
}
