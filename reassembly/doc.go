// Package reassembly turns captured packets into ordered TCP byte streams.
//
// An [Assembler] decodes each packet down to its innermost TCP segment, finds the connection, and hands both
// directions to one [Stream] in causal order. Bytes that the capture lacks arrive as gaps, and every call carries the
// [Position] of the packet behind it. Segments that cannot be delivered at once are put in order by gopacket's
// reassembly package.
//
// There is no wall clock, and unless [Options.Concurrent] is set, everything happens inside the caller's calls.
package reassembly
