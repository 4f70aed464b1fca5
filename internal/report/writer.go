package report

import (
	"io"

	"dvsniff/dissect"
)

// Writer writes one report in one format.
type Writer interface {
	// Events takes what the format writes as it happens. It has no function for what the format leaves to the end.
	Events() dissect.Events
	// Finish writes the rest. It returns an error if any write failed.
	Finish(*Document) error
}

// Settings says how a report is wanted. The zero value suits a file that is written from a Document alone.
type Settings struct {
	Inputs  []string // their names
	Frames  bool     // every frame is to be listed
	Watched bool     // someone may read it as it is written, as on standard output
	Live    bool     // the packets arrive as they are sent
	Colour  bool
	Detail  Detail
	FailOn  FailOn
}

// Detail is how much a text report shows.
type Detail uint8

// The amounts of detail.
const (
	InFull         Detail = iota
	OneScreen             // the verdict, its proof and the daemons
	WhatIsSelected        // by the narrowing flags
	Transcript            // the messages of one scope
)

// AtTheEnd is the Writer of a format that needs the whole Document.
func AtTheEnd(w io.Writer, write func(io.Writer, *Document) error) Writer { return atTheEnd{w, write} }

type atTheEnd struct {
	w     io.Writer
	write func(io.Writer, *Document) error
}

func (atTheEnd) Events() dissect.Events       { return dissect.Events{} }
func (a atTheEnd) Finish(doc *Document) error { return a.write(a.w, doc) }
