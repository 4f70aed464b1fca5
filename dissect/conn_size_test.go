package dissect

import (
	"reflect"
	"testing"
)

// A busy host has thousands of connections a second, and Go's next size of allocation is an eighth larger.
func TestConnFitsTwoKiB(t *testing.T) {
	const allocationHeader = 8
	if size := reflect.TypeFor[conn]().Size() + allocationHeader; size > 2<<10 {
		t.Errorf("a conn takes %d bytes; put what few connections need behind a pointer", size)
	}
}
