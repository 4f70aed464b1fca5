package relay

import "testing"

func TestSightingsRememberTheLatestFramesAndNoOthers(t *testing.T) {
	var s sightings
	// These keys all have one check, and a slot each.
	nthKey := func(i int) uint64 { return uint64(i)<<1 | 1 }
	const frames = maxSightings + 100
	for i := range frames {
		r := &record{Frame: Frame{Size: distinctiveSize}, key: nthKey(i)}
		s.add(r, entering, nil)
		if i%2 == 0 {
			s.add(r, leaving, nil)
		}
	}
	for i := range frames + 100 {
		found, want := s.find(nthKey(i)), i >= frames-maxSightings && i < frames
		if (found != nil) != want || want && found.copies != [2]uint8{1, uint8(1 - i%2)} {
			t.Fatalf("frame %d: %+v, want remembered: %t", i, found, want)
		}
	}
}
