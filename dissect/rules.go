package dissect

import (
	"slices"

	"dvsniff/dissect/internal/words"
)

// Severity is how much a finding proves.
type Severity string

// The severities.
const (
	Violation Severity = "violation" // the capture proves that a party broke the specification
	Warning   Severity = "warning"   // suspect, or a broken rule that missing bytes could explain
	Note      Severity = "note"      // about the capture
)

// RuleID is the stable name of a rule.
type RuleID string

// The rules. A frame earns one violation at most: the first of these that fits.
const (
	FrameShort             RuleID = words.FrameShort
	FrameBadType           RuleID = words.FrameBadType
	AuthMisplaced          RuleID = words.AuthMisplaced
	FrameAfterFinish       RuleID = words.FrameAfterFinish
	UnknownScope           RuleID = words.UnknownScope
	ResponseEmpty          RuleID = words.ResponseEmpty
	ResponseUnknownTag     RuleID = words.ResponseUnknownTag
	ResponseAfterError     RuleID = words.ResponseAfterError
	ConnectedTwice         RuleID = words.ConnectedTwice
	ErrorAfterConnected    RuleID = words.ErrorAfterConnected
	FrameBeforeConnected   RuleID = words.FrameBeforeConnected
	ErrorNotJSON           RuleID = words.ErrorNotJSON
	FramesChannelMisplaced RuleID = words.FramesChannelMisplaced
	InnerFrameMalformed    RuleID = words.InnerFrameMalformed
	InnerAuth              RuleID = words.InnerAuth
	RelayMismatch          RuleID = words.RelayMismatch
	ConnectMisrouted       RuleID = words.ConnectMisrouted

	ErrorKindUnknown   RuleID = words.ErrorKindUnknown
	TrailingBytes      RuleID = words.TrailingBytes
	ErrorWithoutFinish RuleID = words.ErrorWithoutFinish
	ResponseUnexpected RuleID = words.ResponseUnexpected
	ScopeInUse         RuleID = words.ScopeInUse
	ConnectedEarly     RuleID = words.ConnectedEarly
	RefusalUnexplained RuleID = words.RefusalUnexplained
	FinishUnexplained  RuleID = words.FinishUnexplained

	CaptureGap       RuleID = words.CaptureGap
	Midstream        RuleID = words.Midstream
	InputTruncated   RuleID = words.InputTruncated
	LimitReached     RuleID = words.LimitReached
	TLSUndecrypted   RuleID = words.TLSUndecrypted
	SealedBuild      RuleID = words.SealedBuild
	LaterBuild       RuleID = words.LaterBuild
	StreamUnreadable RuleID = words.StreamUnreadable
	LegUnread        RuleID = words.LegUnread
	ClockJump        RuleID = words.ClockJump
	PacketsUndecoded RuleID = words.PacketsUndecoded
	InputSkipped     RuleID = words.InputSkipped
	UpgradeRefused   RuleID = words.UpgradeRefused
	AuthRejected     RuleID = words.AuthRejected
)

// Rule is one row of the rule table. A violation is downgraded to a warning where something else could explain it.
type Rule struct {
	ID       RuleID   `json:"id"`
	Severity Severity `json:"severity"`
	Meaning  string   `json:"meaning"`
	Next     string   `json:"next"` // what to look at
}

// Rules returns the rule table.
func Rules() []Rule { return slices.Clone(rules) }

// Rule returns the rule with this name.
func (id RuleID) Rule() (Rule, bool) {
	i := slices.IndexFunc(rules, func(r Rule) bool { return r.ID == id })
	if i < 0 {
		return Rule{}, false
	}
	return rules[i], true
}

var rules = func() (table []Rule) {
	for _, r := range words.Rules {
		table = append(table, Rule{RuleID(r.ID), Severity(r.Severity), r.Meaning, r.Next})
	}
	return table
}()
