// Package diagnose finds what is stuck, since when, and who has to act next.
//
// Detectors turn the model's events, and signs from TCP and HTTP, into symptoms. The table in kinds.go says who owes
// each kind, and what can cause it. A review reads a symptom again, looks up its cause, and files it under its problem.
// The problems without a cause are the roots.
//
// While all is well, a wait costs two list operations and no allocation. Times are capture times in nanoseconds.
package diagnose

import (
	"net/netip"
	"time"

	"dvsniff/dissect/internal/fifo"
	"dvsniff/dissect/internal/linked"
	"dvsniff/dissect/internal/model"
	"dvsniff/dissect/internal/timeline"
	"dvsniff/dissect/internal/timeline/clock"
	"dvsniff/internal/budget"
)

const (
	// historyWindow is how long an event still bears on the next: a return, a refusal, a failed dial.
	historyWindow = int64(10 * time.Minute)
	// settle lets what reassembly still holds of other sockets arrive before a verdict.
	settle = int64(clock.Settle)
	// maxScan bounds every search, so that no event costs more as more is open.
	maxScan = 128
)

// Host is what an Engine asks of its user, and tells it.
type Host interface {
	// Socket returns that of a connection which the model has an event for.
	Socket(c *model.Conn) *Socket
	// TunnelSocket is Socket for a tunnel, which shows the server to be a provider.
	TunnelSocket(e *model.TunnelEnd) *Socket
	// AnswersAtOnce reports whether a request is to an endpoint that does.
	AnswersAtOnce(request *model.Work) bool
	// RequestTrail returns the frames of a request's scope.
	RequestTrail(request *model.Work) Trail
	// Trail returns the frames of a tunnel, which may be over.
	Trail(end *model.TunnelEnd) Trail

	// Unfinished says that a connect has had its error, and no finish for the stall time.
	Unfinished(connect *model.TunnelEnd)
	Began(p Problem)
	Ended(p Problem)
	Changed(c Change)
}

// Config configures an Engine.
type Config struct {
	Timeline *timeline.Timeline
	Pairings model.Pairings
	Memory   *budget.Ledger
	Stall    time.Duration
	// Ports are taken to serve Diverge, whatever can be read there.
	Ports []uint16
}

// Engine diagnoses one timeline. It reads every event of the model.
type Engine struct {
	model.NoTunnelEvents

	host     Host
	timeline *timeline.Timeline
	pairings model.Pairings
	memory   *budget.Ledger
	ports    []uint16
	stall    int64
	margin   int64 // settle, or 0 during Flush
	table    []row

	young      youngWaits
	spareWaits []*wait
	// The symptoms that are still reviewed: all of them, and those that have ended.
	symptoms, ended linked.List[symptom]
	serial          uint64
	problemTable
	window       window
	gaps         []gap
	advanced     int64 // the Present at the last look for a gap
	spans        int   // that the tallies keep
	victimScopes int   // that were noted so far

	ends      model.Table[*end]
	work      model.Table[*wait]
	strayLeft int64 // when a frame last left a provider on no known tunnel
	holds     holdIndex
	troubles  linked.List[trouble] // those with the latest signs

	quietHosts map[netip.Addr]*quietHost

	sliceTable
	unclaimed    fifo.Queue[failure]
	held         fifo.Queue[heldWork]
	sawConnector bool
	parts        mergedParts

	acceptScopes map[*model.AcceptScope]*acceptor
	unnamed      linked.List[acceptor] // open accept scopes whose identity is not known
	unnamedDown  int
	departed     linked.List[acceptor] // ended ones whose credential is not known
	asking       linked.List[end]      // connects without an answer

	daemons     map[string]*daemon
	idle        linked.List[daemon] // neither up nor waited for, so the first to be forgotten
	credentials map[uint64]*daemon
	refusals    fifo.Queue[identityRefusal]
	heldUnnamed *symptom // identity-held, for the daemons whose name is not known

	listeners map[netip.AddrPort]*listener
	failing   linked.List[listener]
	dialers   map[netip.Addr]bool // the hosts that have dialled Diverge
	greetings linked.List[Socket] // that have no answer, and are not overdue
	logins    map[netip.Addr]*logins

	cuts       map[netip.Addr]*cutSeries
	lastResets []*Socket  // the latest that were cut, whose RST may yet prove forged
	cutOff     []*symptom // idle cuts that nobody has come back from
}

// New returns an Engine that reports to host.
func New(host Host, config Config) *Engine {
	e := &Engine{
		host: host, timeline: config.Timeline, pairings: config.Pairings, memory: config.Memory, ports: config.Ports,
		stall: int64(config.Stall), margin: settle, table: table(),
		acceptScopes: map[*model.AcceptScope]*acceptor{}, daemons: map[string]*daemon{}, credentials: map[uint64]*daemon{},
		listeners: map[netip.AddrPort]*listener{}, logins: map[netip.Addr]*logins{}, holds: holdIndex{},
		parts:        mergedParts{latest: map[match]*latestOfMatch{}},
		cuts:         map[netip.Addr]*cutSeries{},
		dialers:      map[netip.Addr]bool{},
		sliceTable:   sliceTable{cells: map[workKey]*cell{}, slices: map[workKey]*slice{}},
		problemTable: problemTable{problems: map[problemKey]*problem{}},
	}
	e.young.engine, e.quietHosts = e, map[netip.Addr]*quietHost{}
	return e
}

func (e *Engine) now() int64 { return e.timeline.Present() }

// Flush reviews every symptom without waiting for more. Call it at the end of the capture, before the sockets close.
func (e *Engine) Flush() {
	e.margin = 0
	e.young.age()
	e.ageGreetings()
	e.judgeIdentityRefusals()
	// The second pass finds the causes that the first filed after their victims.
	for range 2 {
		for s := range e.symptoms.Oldest {
			e.review(s)
		}
	}
	e.margin = settle
}

// Close gives every symptom its last review, and announces what has not been announced. Problems that are ongoing stay so.
func (e *Engine) Close() {
	e.Flush()
	for s := range e.symptoms.Oldest {
		e.retire(s)
	}
	for c := range e.byUse.Oldest {
		e.dropCell(c)
	}
	e.announce(0)
}
