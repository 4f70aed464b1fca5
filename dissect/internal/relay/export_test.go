package relay

// Kept counts the ends, groups and frames that the Auditor holds.
func (a *Auditor) Kept() int {
	n := a.unpaired.Len() + a.paired.Len() + len(a.groups) + a.frames
	for _, e := range a.ends {
		if e != nil {
			n++
		}
	}
	return n
}
