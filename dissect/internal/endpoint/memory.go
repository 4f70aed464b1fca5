package endpoint

import (
	"dvsniff/dissect/internal/model"
	"dvsniff/internal/budget"
	"dvsniff/reassembly"
)

// shortList is how many calls, or accepted connections, a list keeps when memory is short.
const shortList = 3

// acceptExtras covers an accept scope's identity and its maps.
const acceptExtras = 1024

var (
	trailCost    = 5 * budget.SizeOf[Step]()
	callCost     = budget.SizeOf[Call]()
	refusalCost  = budget.SizeOf[Refusal]()
	endCost      = budget.SizeOf[model.TunnelEnd]() + budget.SizeOf[conversation]()
	exchangeCost = budget.SizeOf[Exchange]()
	connectCost  = budget.SizeOf[Connect]() + trailCost + endCost
	acceptCost   = budget.SizeOf[Accept]() + budget.SizeOf[model.AcceptScope]() + acceptExtras
	acceptedCost = budget.SizeOf[Accepted]() + trailCost + endCost
	lateCost     = budget.SizeOf[Tunnel]() + budget.SizeOf[Trail]() + endCost
)

// withPair adds what the readers keep for an end that pays for its pair, as the acceptor's does.
func (p *Pool) withPair(cost int) int { return cost + p.EndCost + p.PairCost }

// charge counts bytes until the exchange is settled.
func (x *Exchange) charge(bytes int) {
	x.cost += bytes
	x.Socket.pool.memory.Add(bytes)
}

// charge counts bytes until the tunnel is settled.
func (t *Tunnel) charge(bytes int) {
	t.cost += bytes
	t.Socket.pool.memory.Add(bytes)
}

// cost is 0 for nil.
func (r *Refusal) cost() int {
	if r == nil {
		return 0
	}
	return refusalCost + len(r.Kind) + cap(r.JSON) + len(r.Text)
}

// listLimit returns how many entries a list that has so many may keep.
func (k *Socket) listLimit(entries int, at *reassembly.Position) int {
	if entries <= shortList || k.pool.MaxCalls <= shortList || k.pool.memory.Roomy() {
		return k.pool.MaxCalls
	}
	k.observer.LimitReached(ListShortened, *at)
	return shortList
}

// countCalls brings the ledger up to date with the list of calls.
func (t *Tunnel) countCalls() {
	t.Socket.pool.memory.AddList((t.calls.Cap() - int(t.callRoom)) * callCost)
	t.callRoom = int32(t.calls.Cap())
}

func (t *Tunnel) forgetCalls() {
	t.Socket.pool.spareCalls.Empty(&t.calls)
	t.countCalls()
}

// Forget frees the lists of an exchange that is settled. The Observer calls it once it has reported them.
func (x *Exchange) Forget() {
	switch h := x.Halves(); {
	case x.Connect != nil:
		x.Connect.forgetCalls()
	case h != nil:
		for h.closed.Len() > 0 {
			h.closed.Pop().forget()
		}
	}
}

func (x *Accepted) forget() {
	x.forgetCalls()
	x.Socket.pool.memory.AddList(-x.pool.withPair(acceptedCost))
}

// GiveUpOldest frees the oldest open scope for another socket's sake, and reports whether there was one. It spares an
// accept scope, on which many tunnels depend.
func (k *Socket) GiveUpOldest(at reassembly.Position) bool {
	for s := range k.tracker.Open() {
		if s.Data.exchange.AcceptScope == nil {
			k.tracker.GiveUp(s, at)
			return true
		}
	}
	return false
}
