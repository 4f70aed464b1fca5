package main

import (
	"bytes"
	"os"
	"reflect"
	"testing"
	"time"
)

func TestTheWriterIsUpToDate(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../records.go"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("a record has changed: run go generate ./internal/report/encode (%v)", err)
	}
}

func TestWhatItCannotWriteIsRefused(t *testing.T) {
	type inner struct {
		A int `json:"a"`
	}
	for _, record := range []any{
		struct{ Untagged int }{},
		struct {
			A map[string]int `json:"a"`
		}{},
		struct {
			A []byte `json:"a"`
		}{},
		struct {
			A time.Time `json:"a"`
		}{},
		struct {
			A int `json:"a,string"`
		}{},
		struct {
			inner
			B int `json:"a"`
		}{},
	} {
		var g generator
		if g.method(reflect.TypeOf(record)); g.err == nil {
			t.Errorf("%T was taken", record)
		}
	}
}
