package diagnose

import (
	"net/netip"
	"slices"

	"dvsniff/codec"
	"dvsniff/dissect/internal/model"
)

// maxWorking bounds the names that a problem gives of what still works.
const maxWorking = 3

// failing is the detector of a slice whose work fails. It claims all that work until the slice has recovered.
type failing struct {
	symptom
	key    workKey
	last   *cell // of the latest failure
	facets Facet
	// passed counts the work that did not fail, up to the latest failure, and recovering that since.
	passed, recovering uint64

	daemons   shares[*daemon]
	endpoints shares[operation]
	callers   shares[netip.Addr]
	listeners shares[netip.AddrPort]
	standings shares[model.Standing]
	parties   [model.NumResults]shares[Party] // by the result that they gave
}

func (p *failing) add(f *failure) {
	within := p.engine.countEvent(&p.symptom, f.asked, f.ended)
	p.last = f.cell
	p.passed, p.recovering = p.passed+p.recovering, 0
	p.since, p.latest, p.facts.Total = min(p.since, f.asked), max(p.latest, f.ended), p.events+p.passed
	p.daemons.add(f.cell.daemon)
	p.endpoints.add(f.cell.endpoint)
	p.callers.add(f.cell.caller)
	p.listeners.add(f.cell.listener)
	p.standings.add(f.standing)
	p.parties[f.standing.Result].add(f.party)
	if f.standing.Reply == codec.Missing {
		p.facts.Missing++
		if within {
			p.inWindow.missing++
		}
	}
}

// pass takes work that did not fail. The slice has recovered after so much of it that chance no longer explains it.
func (p *failing) pass(w *model.Work, c *cell) {
	if w.Asked.Time < p.since || p.passed == 0 && p.narrow(c) {
		return
	}
	p.recovering++
	p.engine.countPassed(&p.symptom, w.Asked.Time)
	enough := 20 * (p.events + p.passed) / p.events
	if p.passed == 0 {
		enough = 3
	}
	if p.recovering >= enough {
		p.engine.conclude(&p.symptom, p.latest)
	}
}

// narrow moves a symptom from one facet to two, if all its failures share a second one that a cell differs in.
func (p *failing) narrow(passed *cell) bool {
	_, daemons := p.daemons.most()
	_, endpoints := p.endpoints.most()
	_, callers := p.callers.most()
	_, listeners := p.listeners.most()
	for i, alike := range [...]uint64{daemons, endpoints, callers, listeners} {
		facet := slicings[i]
		narrower := slices.Index(slicings[:], p.facets|facet)
		if alike < p.events || narrower < 0 || p.last.slices[narrower] == nil || passed.only(facet) == p.last.only(facet) {
			continue
		}
		p.engine.postAll() // Other cells of the narrower slice had no claimant.
		p.last.slices[slices.Index(slicings[:], p.facets)].failing, p.last.slices[narrower].failing = nil, p
		p.facets |= facet
		p.key = p.last.only(p.facets)
		return true
	}
	return false
}

var failingKinds = [...]Kind{model.Connect: ConnectsFailing, model.Call: CallsFailing, model.Request: RequestsFailing}

func (p *failing) read() reading {
	e, r := p.engine, p.reading
	if p.stage == over {
		return r
	}
	standing, alike := p.standings.most()
	r.kind, r.daemon = failingKinds[p.key.kind], p.daemons.shared(p.events)
	if r.kind == ConnectsFailing && standing.Result == model.Refused {
		r.kind = ConnectsRefused
	}
	r.party = p.debtor(standing.Result, r.daemon)
	if p.events < leastFailures { // Without the noise before them, they are too few so far.
		r.kind = ""
	}
	f := &r.facts
	f.Work, f.Standing, f.Mixed, f.Facets = p.key.kind, standing, 5*alike < 4*p.events, p.facets
	f.Endpoint, f.Caller, f.Listener = p.endpoints.shared(p.events).name(), p.callers.shared(p.events), p.listeners.shared(p.events)
	f.Endpoints = nil
	for _, o := range p.endpoints.values {
		if f.Endpoint == "" && o.name() != "" {
			f.Endpoints = append(f.Endpoints, o.name())
		}
	}
	f.Up = r.daemon != nil && r.daemon.acceptors.Len() > 0
	if r.until == 0 && e.now()-r.latest < shareWindow || f.Working == nil {
		f.Working = e.working(p.key, p.facets, r.since)
	}
	return r
}

// debtor names a party only if it gave most of the failures their commonest result.
func (p *failing) debtor(result model.Result, d *daemon) Party {
	party, count := p.parties[result].most()
	switch {
	case party == holderInSight || party == holderUnseen:
		return p.engine.holder(p.key.kind, d, p.since, model.Patience/2, p.events, party)
	case result == model.Refused && p.key.kind == model.Connect && (2*count <= p.events || party == declinerUnseen && !p.wentOn()):
		return Nobody
	case party == declinerUnseen:
		return Acceptor
	case result == model.Cut && 2*count <= p.events && p.key.kind != model.Request:
		return FarSide
	}
	return party
}

// wentOn reports whether the failures are spread over time. Unrelated clocks may only make it seem so.
func (p *failing) wentOn() bool {
	_, ofOneCaller := p.callers.most()
	return p.latest-p.since >= model.Patience && !p.engine.inParts() && (!p.engine.timeline.SeveralClocks() || ofOneCaller == p.events)
}

func (p *failing) describe() *Detail { return nil }
func (p *failing) retired()          {}

// name returns "" for a connect, or for a tag that has no row.
func (o operation) name() string {
	if o.row == nil {
		return ""
	}
	return o.row.Name
}

// Working is what else has succeeded since a problem began, of work that differs from the problem's in one facet.
type Working struct {
	Facet Facet
	Names []string // the first few
	More  int
}

// working goes from the last facet to the first, since the daemon says least about why only some work fails.
func (e *Engine) working(key workKey, facets Facet, since int64) []Working {
	all := []Working{}
	for facet := ByListener; facet != 0; facet >>= 1 {
		if facets&facet == 0 {
			continue
		}
		names := map[string]bool{}
		for c := range e.byUse.Oldest {
			if c.only(facets&^facet) == key.only(facets&^facet) && c.only(facet) != key.only(facet) && c.knows(facet) {
				if name := c.nameOf(facet); c.troubled() {
					names[name] = false
				} else if _, known := names[name]; !known && c.succeeded > since {
					names[name] = true
				}
			}
		}
		var fine []string
		for name, works := range names {
			if works && name != "" {
				fine = append(fine, name)
			}
		}
		if slices.Sort(fine); len(fine) > 0 {
			all = append(all, Working{facet, slices.Clone(fine[:min(len(fine), maxWorking)]), max(0, len(fine)-maxWorking)})
		}
	}
	return all
}

func (k workKey) nameOf(facet Facet) string {
	switch facet {
	case ByDaemon:
		return k.daemon.Name()
	case ByEndpoint:
		return k.endpoint.name()
	case ByCaller:
		return k.caller.String()
	}
	return ListenerName(k.listener)
}

// ListenerName leaves out the port of a provider that dialled.
func ListenerName(address netip.AddrPort) string {
	if address.Port() == 0 {
		return address.Addr().String()
	}
	return address.String()
}
