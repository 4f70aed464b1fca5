package dissect

import (
	"context"
	"time"
)

// windDown is how long packets that were read ahead are still checked after a stop. Ordinary ones take milliseconds,
// but a few megabytes of compressed JSON can take a minute.
const windDown = 500 * time.Millisecond

// stopSoonAfter bounds the work that follows the end of ctx. What is left by then counts as lost. An interface or a
// pipe cannot be read again, so all that has arrived from one is checked.
func (d *Dissector) stopSoonAfter(ctx context.Context) {
	if !d.options.Live {
		d.unwatch = context.AfterFunc(ctx, func() { time.AfterFunc(windDown, d.streams.Interrupt) })
	}
}
