// Package reassembly turns captured packets into ordered TCP byte streams.
//
// An [Assembler] decodes each packet down to its innermost TCP segment, finds the connection, and hands both
// directions to one [Stream] in causal order. Bytes that the capture lacks arrive as gaps, and every call carries the
// [Position] of the packet behind it.
//
// The assembler of github.com/google/gopacket/reassembly does the reassembly. Every byte that a Stream receives was
// given to it in capture order and came back through its callback; it queues those that come early and puts them in
// order. This package decides which connection a segment belongs to, leaves out bytes that gopacket has had already,
// says when a hole is given up, and interleaves the two ordered directions.
//
// There is no wall clock, and unless [Options.Concurrent] is set, everything happens inside the caller's calls.
package reassembly
