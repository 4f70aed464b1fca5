package spill

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func smallStore(t *testing.T) *Store {
	s := NewStore(4 * pageSize)
	t.Cleanup(s.Close)
	return s
}

func TestListsAndMapsAgreeWithGosOwn(t *testing.T) {
	type value [3]uint32 // Its size does not divide a page.
	s, rng := smallStore(t), rand.New(rand.NewPCG(1, 2))
	list, table := NewList[value](s), NewMap[uint64](s)
	var wantList []value
	wantTable := map[uint64]uint64{}
	for n := range uint32(20_000) {
		list.Append(value{n / 3, n})
		wantList = append(wantList, value{n / 3, n})
		i, key := rng.IntN(len(wantList)), rng.Uint64N(10_000)
		wantList[i][2]++
		list.Set(i, wantList[i])
		want, known := wantTable[key]
		if got, found := table.Get(key); got != want || found != known {
			t.Fatalf("key %d has %d, %v; want %d, %v", key, got, found, want, known)
		}
		wantTable[key] = uint64(n)
		table.Set(key, uint64(n))
	}
	for i, want := range wantList {
		if got := list.At(i); got != want {
			t.Fatalf("value %d is %v, want %v", i, got, want)
		}
	}
	for range 2000 {
		target := rng.Uint32N(7000)
		want, _ := slices.BinarySearchFunc(wantList, target, func(v value, target uint32) int { return int(v[0]) - int(target) })
		if got := list.Search(func(v value) bool { return v[0] >= target }); got != want {
			t.Fatalf("%d was found at %d, want %d", target, got, want)
		}
	}
	if table.Len() != len(wantTable) || len(s.inMemory) != 4 || s.Err() != nil {
		t.Errorf("%d keys of %d, %d pages in memory, and the error %v", table.Len(), len(wantTable), len(s.inMemory), s.Err())
	}
}

func TestTheFileHoldsNothingInClear(t *testing.T) {
	s, secrets := smallStore(t), []byte(strings.Repeat("hunter2", 10*pageSize))
	stored := s.Put(secrets)
	if got := s.AppendTo([]byte("hunter"), stored.Slice(6, stored.Len())); !bytes.Equal(got, secrets) {
		t.Error("the bytes came back changed")
	}
	if file, err := io.ReadAll(s.file); err != nil || len(file) < len(secrets)/2 || bytes.Contains(file, []byte("hunter2")) {
		t.Errorf("the file has %d bytes, which hold the secret or gave %v", len(file), err)
	}
}

func TestAFailedFileIsToldAndLosesNothing(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	s, data := smallStore(t), bytes.Repeat([]byte{1, 2, 3}, 10*pageSize)
	if got := s.AppendTo(nil, s.Put(data)); !bytes.Equal(got, data) || s.Err() == nil || !strings.Contains(s.Err().Error(), "TMPDIR") {
		t.Errorf("the error is %v", s.Err())
	}
}

func TestAddressesComeBack(t *testing.T) {
	for _, text := range []string{"192.0.2.1:80", "[::ffff:192.0.2.1]:80", "[2001:db8::1]:0", ""} {
		if want, _ := netip.ParseAddrPort(text); AddrPortOf(want).Get() != want {
			t.Errorf("%q came back as %v", text, AddrPortOf(want).Get())
		}
	}
}
