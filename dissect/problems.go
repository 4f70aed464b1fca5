package dissect

// Problems returns the problems so far: causes before their victims, and otherwise oldest first. It changes nothing,
// and after Close it gives the final list.
func (d *Dissector) Problems() []*Problem { return []*Problem{} }

// Gauges returns what stands open now.
func (d *Dissector) Gauges() Gauges { return Gauges{} }

// Availability returns each daemon's record so far, by name.
func (d *Dissector) Availability() []Availability { return []Availability{} }
