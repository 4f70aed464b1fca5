package capture

import (
	"bytes"
	"slices"
)

// Purpose says why dvsniff wrote a file. The section header has it as the name of the application.
type Purpose string

// The purposes. Stored files hold these words, so they must not change.
const (
	Evidence Purpose = "dvsniff evidence" // packets picked from a capture
	Saved    Purpose = "dvsniff capture"  // all the packets of a run
)

// origin is what the blocks so far say about who wrote a pcapng.
type origin uint8

const (
	noSection      origin = iota
	markedEvidence        // every section says so
	bareSection           // one section without options, as releases before the marks wrote
	bareEvidence          // the same, and a packet has a comment of ours
	otherOrigin
)

func (p *parser) noteSection(options []byte) {
	var purpose Purpose
	for code, value := range p.options(options) {
		if code == optionApplication {
			purpose = Purpose(value)
		}
	}
	p.saved = purpose == Saved
	switch {
	case p.origin == noSection && len(options) == 0:
		p.origin = bareSection
	case purpose == Evidence && (p.origin == noSection || p.origin == markedEvidence):
		p.origin = markedEvidence
	default:
		p.origin = otherOrigin
	}
}

func (p *parser) notePacketComments(options []byte) {
	if p.origin != bareSection {
		return
	}
	for code, value := range p.options(options) {
		if code == optionComment && bytes.HasPrefix(value, []byte("dvsniff ")) {
			p.origin = bareEvidence
		}
	}
}

// isEvidence is for a file that has been parsed to its end.
func (p *parser) isEvidence() bool {
	if p.origin == bareSection {
		// Evidence of nothing has the one interface that Writer.Flush makes up.
		madeUp := pcapngInterface{link: linkEthernet, snapLength: writtenSnapLength, perSecond: 1e9}
		return p.number == 0 && slices.Equal(p.interfaces, []pcapngInterface{madeUp})
	}
	return p.origin == markedEvidence || p.origin == bareEvidence
}
