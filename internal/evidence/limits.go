package evidence

import (
	"cmp"

	"dvsniff/internal/budget"
)

// socketCost is what a file's connection takes while the file is made, with room for its TLS secrets.
const socketCost = 2 << 10

// limits are the bytes that a Case may take for each purpose.
type limits struct {
	recent int // for the latest packets
	kept   int // for an index of files, or else for the packets that are set aside
	files  int // for reading files again
}

func totalMemory(options *Options) budget.Total {
	return budget.Total(cmp.Or(options.Dissect.MaxMemory, budget.Default))
}

func limitsOf(total budget.Total) limits {
	return limits{recent: total.Evidence() / 2, kept: total.Evidence() / 2, files: total.Files()}
}

// maxSockets is how many connections a file may have, if it is made within a budget.
func maxSockets(total budget.Total) int { return total.Evidence() / socketCost }
