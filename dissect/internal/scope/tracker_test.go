package scope

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"dvsniff/codec"
	"dvsniff/dissect/internal/violation"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// player feeds a tracker, and keeps how its scopes ended.
type player struct {
	Tracker[struct{}]
	packets  uint64
	outcomes []Outcome
	crowded  int
}

func newPlayer(maxOpen int) *player {
	p := &player{}
	p.Init(p, new(NewPool[struct{}](maxOpen, budget.NewLedger(budget.Default))))
	return p
}

func (*player) ScopeOpened(*Scope[struct{}])               {}
func (p *player) ScopeEnded(_ *Scope[struct{}], o Outcome) { p.outcomes = append(p.outcomes, o) }
func (p *player) TooManyScopes(reassembly.Position)        { p.crowded++ }

func (p *player) send(kind codec.Type, number uint32) *violation.Violation {
	p.packets++
	f := &Frame{Frame: codec.Frame{Type: kind, Scope: number}, At: reassembly.Position{Packet: p.packets}, Size: codec.HeaderSize, Serial: p.packets}
	if kind == codec.Request {
		_, b := p.Request(f)
		return b
	}
	f.Sender = codec.Server
	placement, s, b := p.Place(f)
	if placement == OnNewScope {
		s = p.Start(f)
	}
	if placement != Nowhere {
		p.ServerFrame(s, f)
	}
	return b
}

func (p *player) call(number uint32) {
	p.send(codec.Request, number)
	p.send(codec.Finish, number)
}

func TestWhatMakesALateResponseExcusable(t *testing.T) {
	for name, c := range map[string]struct {
		before    func(p *player)
		kind      violation.Kind
		downgrade violation.Downgrade
	}{
		"nothing":         {func(p *player) { p.call(1) }, violation.AfterFinish, violation.NoDowngrade},
		"never requested": {func(*player) {}, violation.NeverRequested, violation.NoDowngrade},
		"a lost request":  {func(p *player) { p.call(1); p.Losses.Add(codec.Client) }, violation.AfterFinish, violation.LostRequest},
		"a lost response": {func(p *player) { p.call(1); p.Losses.Add(codec.Server) }, violation.AfterFinish, violation.NoDowngrade},
		"an earlier loss": {func(p *player) { p.Losses.Add(codec.Client); p.call(1) }, violation.AfterFinish, violation.NoDowngrade},
		"a second request": {
			func(p *player) { p.send(codec.Request, 1); p.call(1) }, violation.AfterFinish, violation.CrossedFinish,
		},
		"an unseen request": {
			func(p *player) { p.Losses.Add(codec.Client); p.send(codec.Finish, 1) }, violation.AfterFinish, violation.UnseenRequest,
		},
		"many later calls": {func(p *player) {
			for number := range uint32(2 * rememberedFinishes) {
				p.call(number)
			}
		}, violation.LongAfterFinish, violation.NoDowngrade},
	} {
		p := newPlayer(10)
		c.before(p)
		if b := p.send(codec.Response, 1); b == nil || b.Kind != c.kind || b.Downgrade != c.downgrade {
			t.Errorf("%s: got %+v, want kind %d and downgrade %d", name, b, c.kind, c.downgrade)
		}
	}
}

func TestAScopeGivenUpIsNeverAccused(t *testing.T) {
	p := newPlayer(2)
	for number := range uint32(3) {
		p.send(codec.Request, number)
	}
	if b := p.send(codec.Response, 0); b != nil || p.crowded != 2 || !slices.Equal(p.outcomes, []Outcome{Unknown, Unknown}) {
		t.Errorf("violation %+v, %d notes, outcomes %v", b, p.crowded, p.outcomes)
	}
}

func TestALostFinishHidesTheOutcome(t *testing.T) {
	p := newPlayer(10)
	p.send(codec.Request, 1)
	p.send(codec.Request, 2)
	p.Losses.Add(codec.Server)
	p.send(codec.Response, 2)
	if p.Close(Cut); !slices.Equal(p.outcomes, []Outcome{Unknown, Cut}) {
		t.Errorf("outcomes %v", p.outcomes)
	}
}

func TestLegalUseOfManyNumbersBreaksNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, open := newPlayer(100), map[uint32]bool{}
		for _, number := range rapid.SliceOfN(rapid.Uint32Range(0, 60), 0, 400).Draw(t, "numbers") {
			kind := codec.Request
			if open[number] {
				kind = codec.Finish
			}
			open[number] = !open[number]
			if b := p.send(kind, number); b != nil {
				t.Fatalf("%+v", b)
			}
		}
	})
}
