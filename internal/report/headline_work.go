package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report/words"
)

// namedReasons is how many reasons for refusal the first line tells apart.
const namedReasons = 2

// successes says how much of the work succeeded, and how the rest ended.
func successes(s *Summary) string {
	results, fares := s.Results, s.Work.Fares
	// Requests are mostly accepts and routine questions, so they are told only if one failed or nothing else succeeded.
	if results.Connects.OK+results.Calls.OK > 0 && (fares.Requests == nil || fares.Requests.Failures == 0) {
		results.Requests, fares.Requests = dissect.ResultCounts{}, nil
	}
	all := results.All()
	if all.Total() == 0 {
		return fmt.Sprintf("No connect, call or request was seen to begin on %s.", words.Count(s.DivergeConnections, "connection"))
	}
	var asked, shares []string
	for _, kind := range WorkKinds {
		counts := results.Of(kind)
		if counts.Total() == 0 {
			continue
		}
		total := words.Count(counts.Total(), string(kind))
		asked, shares = append(asked, total), append(shares, words.Number(counts.OK)+" of "+total)
	}
	rest := words.List(otherEndings(all, &fares))
	switch {
	case all.OK == 0:
		return fmt.Sprintf("Nothing is known to have succeeded: of %s, %s.", words.List(asked), rest)
	case rest == "":
		return words.List(shares) + " succeeded."
	}
	return words.List(shares) + " succeeded; " + rest + "."
}

// ending is one way in which work did not succeed. The verb is "was" unless it is given.
type ending struct {
	count      uint64
	verb, what string
}

// otherEndings words the results other than ok, the commonest first.
func otherEndings(all dissect.ResultCounts, fares *Fares) (texts []string) {
	endings := append(refusals(all.Refused, fares),
		ending{all.Error, "got", "an error"}, ending{all.Unserved, "", "unserved"}, ending{all.Abandoned, "", "abandoned"},
		ending{all.Cut, "", "cut"}, ending{all.Pending, "had", "no answer yet"}, ending{all.Unknown, "had", "no known result"})
	slices.SortStableFunc(endings, func(a, b ending) int { return cmp.Compare(b.count, a.count) })
	for _, e := range endings {
		switch {
		case e.count == 1:
			texts = append(texts, "1 "+cmp.Or(e.verb, "was")+" "+e.what)
		case e.count > 1:
			texts = append(texts, words.Number(e.count)+" "+cmp.Or(e.verb, "were")+" "+e.what)
		}
	}
	return texts
}

func refusals(count uint64, fares *Fares) (endings []ending) {
	reasons := map[string]uint64{}
	for _, fare := range fares.Each {
		for reason, n := range fare.Reasons {
			reasons[reason] += n
		}
	}
	rest := "refused"
	for _, reason := range Commonest(reasons)[:min(len(reasons), namedReasons)] {
		what := "refused as " + reason
		if reason == "not_found" {
			what = "not found"
		}
		endings, rest = append(endings, ending{reasons[reason], "", what}), "otherwise refused"
		count -= min(count, reasons[reason])
	}
	return append(endings, ending{count, "", rest})
}

// Commonest returns the reasons in falling order of their counts.
func Commonest(reasons map[string]uint64) []string {
	return slices.SortedFunc(maps.Keys(reasons), func(a, b string) int { return cmp.Or(cmp.Compare(reasons[b], reasons[a]), cmp.Compare(a, b)) })
}
