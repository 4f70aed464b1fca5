package dissect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect/internal/diagnose"
	"dvsniff/dissect/internal/model"
)

// This file words the problems of failing and slow work.

// maxNamed bounds the endpoints that a sentence names.
const maxNamed = 3

// work gives the share that failed, and the facets that set it apart: "71 of 71 agents::logs calls from 192.0.2.22".
func (p *wordedProblem) work() string {
	f := &p.Facts
	text := fmt.Sprintf("%d of %d ", p.Count, f.Total)
	if f.Endpoint != "" {
		text += f.Endpoint + " "
	}
	text += string(workKinds[f.Work]) + "s"
	if f.Work == model.Request && len(f.Endpoints) > 0 {
		text += " (" + strings.Join(f.Endpoints[:min(len(f.Endpoints), maxNamed)], ", ") + ")"
	}
	if f.Facets&diagnose.ByCaller != 0 && f.Caller.IsValid() {
		text += fmt.Sprint(" from ", f.Caller)
	}
	if f.Facets&diagnose.ByListener != 0 && f.Listener.IsValid() {
		text += " through " + diagnose.ListenerName(f.Listener)
	}
	return text
}

// toDaemon is empty unless the work has one daemon.
func (p *wordedProblem) toDaemon() string {
	if p.Daemon == "" && !p.Facts.DaemonAt.IsValid() || p.Daemon == "" && p.Facts.Facets&^diagnose.ByEndpoint != 0 {
		return ""
	}
	return " to " + p.daemon()
}

// debtor names whoever owes a problem about work.
func (p *wordedProblem) debtor() string {
	switch {
	case p.Party != diagnose.Acceptor:
		return "the " + string(p.Party)
	case p.toDaemon() == "":
		return "the accepting daemons"
	}
	return p.daemon()
}

// when says since when, then any remark on the failures, and then what has gone on working.
func (p *wordedProblem) when(remarks ...string) string {
	text := " since " + p.clock(p.Since)
	if !p.Ongoing {
		text = fmt.Sprintf(" from %s to %s", p.clock(p.Since), p.clock(p.Until))
	}
	for _, remark := range remarks {
		text += ", " + remark
	}
	if p.Facts.Mixed {
		text += "; some of those failed in other ways"
	}
	for _, w := range p.Facts.Working {
		names := strings.Join(w.Names, ", ")
		if w.More > 0 {
			names += fmt.Sprintf(" and %d more", w.More)
		} else if last := strings.LastIndex(names, ", "+w.Names[len(w.Names)-1]); last >= 0 {
			names = names[:last] + " and" + names[last+1:]
		}
		verb := p.tense("are", "were")
		switch {
		case w.Facet == diagnose.ByCaller:
			names = "those from " + names
		case w.Facet == diagnose.ByListener:
			names = "those through " + names
		case len(w.Names) == 1:
			verb = p.tense("is", "was")
		}
		text += fmt.Sprintf("; %s %s fine", names, verb)
	}
	return text
}

// clock gives the date too, where the problem is not of one day.
func (p *wordedProblem) clock(at int64) string {
	day := func(t int64) string { return Time(t).UTC().Format(time.DateOnly) }
	if last := max(p.Since, p.Until); day(p.Since) != day(last) || len(p.Spans) > 1 && day(p.Since) != day(p.Spans[len(p.Spans)-1].Since) {
		return Time(at).UTC().Format(time.DateTime)
	}
	return Time(at).UTC().Format(time.TimeOnly)
}

func wordRefused(p *wordedProblem) (message, next string) {
	switch {
	case p.Party == diagnose.Nobody && p.Facts.Missing*2 <= p.Count && p.Facts.Mixed:
		return fmt.Sprintf("%s%s were refused%s", p.work(), p.toDaemon(), p.when()), "See why each was with --result refused, and then read the provider's log."
	case p.Party == diagnose.Acceptor:
		return fmt.Sprintf("%s declined %s%s", p.debtor(), p.work(), p.when()),
			fmt.Sprintf("Check the callers' credential against the accounts of %s, and read its log.", p.debtor())
	case p.Facts.Missing*2 <= p.Count:
		return fmt.Sprintf("%s%s were denied%s", p.work(), p.toDaemon(), p.when("with no decline in the capture")),
			"The provider also denies the connects that wait when an accept scope ends. See whether that daemon stopped then, and read the provider's log."
	case p.Facts.Facets&diagnose.ByListener != 0 && len(p.Facts.Working) > 0:
		return fmt.Sprintf("%s%s were told missing%s", p.work(), p.toDaemon(), p.when()),
			"Each provider knows only the daemons that accept on it. Have the daemon accept on every provider behind the balancer, or route by daemon."
	case p.Facts.Up:
		return fmt.Sprintf("%s%s were told missing%s", p.work(), p.toDaemon(), p.when("although that daemon "+p.tense("accepts", "was accepting"))),
			"Check that the callers reach the provider on which that daemon accepts, and then read the provider's log."
	}
	return fmt.Sprintf("%s%s were told missing%s", p.work(), p.toDaemon(), p.when()),
		fmt.Sprintf("Check that %s is running and connected to this provider, and that the callers spell its name right.", cmp.Or(p.Daemon, "each daemon"))
}

func wordFailing(p *wordedProblem) (message, next string) {
	who, work, standing := p.debtor(), p.work(), p.Facts.Standing
	if p.Party != diagnose.Acceptor {
		work += p.toDaemon()
	}
	next = fmt.Sprintf("Read the log of %s from that time, and look at what changed there.", who)
	switch {
	case p.Party == diagnose.FarSide && standing.Result == model.Abandoned:
		return fmt.Sprintf("callers gave up on %s%s", work, p.when("while the provider or the daemon held them")), p.toTellApart()
	case p.Party == diagnose.FarSide:
		return fmt.Sprintf("%s were cut off before an answer%s", work, p.when("by the provider or the daemon")), p.toTellApart()
	case standing.Result == model.Abandoned:
		return fmt.Sprintf("%s held %s%s", who, work, p.when("until their callers gave up")),
			fmt.Sprintf("Find out what %s is waiting for, with a stack dump. Raise the callers' timeout only if it is meant to be slow.", who)
	case standing.Result == model.Cut:
		return fmt.Sprintf("%s cut off %s before an answer%s", who, work, p.when()), next
	case standing.Result == model.Unserved:
		return fmt.Sprintf("%s finished %s without an answer%s", who, work, p.when()),
			fmt.Sprintf("A bare finish means that %s could not read or does not serve the request. Check that both ends run the same build, and read its log.", who)
	case standing.Result == model.Error:
		return fmt.Sprintf("%s answered %s with an error%s", who, work, p.when()), next
	case standing.Reply.Name() == "forbidden":
		next = fmt.Sprintf("Check the caller's account and roles at %s.", who)
	case standing.Reply == codec.Held:
		next = "Another accept scope has that identity. Look for a second instance of the daemon."
	case standing.Reply.Name() == "":
		return fmt.Sprintf("%s refused %s%s", who, work, p.when()), next
	}
	return fmt.Sprintf("%s refused %s as %s%s", who, work, standing.Reply.Name(), p.when()), next
}

func wordSlowdown(p *wordedProblem) (message, next string) {
	f := &p.Facts
	work := strings.TrimSpace(f.Endpoint+" "+string(workKinds[f.Work])+"s") + p.toDaemon()
	change := fmt.Sprintf("%s slowed from %s to %s (median of %d)", work, spoken(f.Before), spoken(f.After), p.Count)
	if p.Party == diagnose.Network {
		return wordSlowNetwork(p, change)
	}
	if p.Party == diagnose.FarSide {
		return fmt.Sprintf("%s%s", change, p.when("in the provider or in that daemon")), p.toTellApart()
	}
	holder := p.debtor()
	if p.Party == diagnose.Acceptor {
		holder = "the daemon"
	}
	return fmt.Sprintf("%s%s", change, p.when(fmt.Sprintf("and %s %s the added time", holder, p.tense("holds", "held")))),
		fmt.Sprintf("Look at the load of %s, and at what changed there at that time.", p.debtor())
}

var failedWords = [model.NumResults]string{
	model.Refused: "were refused", model.Error: "got an error", model.Unserved: "were not served", model.Abandoned: "were given up", model.Cut: "were cut off",
}

// wordFailedVictim blames nobody.
func wordFailedVictim(p *wordedProblem) string {
	what := failedWords[p.Facts.Standing.Result]
	if p.Kind == diagnose.Slowdown {
		what = "were slow, with a median of " + spoken(p.Facts.After)
	} else if reason := p.Facts.Standing.Reply.Name(); p.Facts.Standing.Result == model.Refused && reason != "" {
		what += " as " + reason
	}
	return fmt.Sprintf("%s%s %s", p.work(), p.toDaemon(), what)
}
