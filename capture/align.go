package capture

import (
	"cmp"
	"slices"
	"time"
)

// Rereadable reports whether every input is a file that Again can open once more.
func (f *Files) Rereadable() bool {
	return !slices.ContainsFunc(f.files, func(file *file) bool { return file.streaming || file.name == "-" })
}

// Again returns a timeline of its own over some of the inputs, which keep their numbers and offsets. Call it before
// the first Next, and only if the files are Rereadable.
func (f *Files) Again(inputs ...int) *Files {
	again := &Files{inputs: f.inputs, budget: budget{total: f.budget.total}}
	for _, input := range slices.Sorted(slices.Values(inputs)) {
		if i, found := slices.BinarySearchFunc(f.files, input, func(file *file, index int) int { return file.index - index }); found {
			again.files = append(again.files, new(*f.files[i]))
		}
	}
	again.queue()
	return again
}

// Align has the files merged as if each input's offset were added to its times. Packets keep the times that their files
// give them, and each Batch has its Offset. Call it before the first Next.
func (f *Files) Align(offsets []time.Duration) {
	for _, file := range f.files {
		if file.index < len(offsets) {
			file.starts += int64(offsets[file.index] - file.offset)
			file.offset = offsets[file.index]
		}
	}
	f.queue()
}

// queue puts the files in the order in which the timeline reaches them.
func (f *Files) queue() {
	f.waiting = slices.Clone(f.files)
	// Rotation numbers its files without padding, so of two that start together the shorter name is the earlier.
	slices.SortStableFunc(f.waiting, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.starts, b.starts), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
	})
	for rank, file := range f.waiting {
		file.rank = rank
	}
}
