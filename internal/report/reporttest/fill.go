package reporttest

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"

	"dvsniff/codec"
)

// Fill gives every member of a record, at any depth, a text or a number, or leaves it empty now and then.
func Fill(record any, seed uint64, text string, number float64) {
	filler{rand.New(rand.NewPCG(seed, 0)), text, number}.fill(reflect.ValueOf(record).Elem(), 0)
}

type filler struct {
	rng    *rand.Rand
	text   string
	number float64
}

func (f filler) fill(v reflect.Value, depth int) {
	kind := v.Type()
	switch {
	case depth > 0 && v.Kind() != reflect.Struct && f.rng.IntN(4) == 0:
	case kind == reflect.TypeFor[json.RawMessage]():
		raw, _ := json.Marshal(f.text) // A string always has an encoding.
		if codec.PortableJSON([]byte(f.text)) {
			raw = []byte(f.text)
		}
		v.SetBytes(raw)
	case v.Kind() == reflect.Struct:
		for member, field := range v.Fields() {
			switch {
			case !member.IsExported():
			case member.Anonymous: // An embedded record is always there.
				f.fill(field, 0)
			default:
				f.fill(field, depth+1)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(kind.Elem()))
		f.fill(v.Elem(), depth+1)
	case v.Kind() == reflect.Slice:
		n := f.rng.IntN(3)
		v.Set(reflect.MakeSlice(kind, n, n))
		for i := range n {
			f.fill(v.Index(i), 0)
		}
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			f.fill(v.Index(i), 0)
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(kind))
		v.SetMapIndex(reflect.ValueOf(f.text).Convert(kind.Key()), reflect.Zero(kind.Elem()))
	case v.Kind() == reflect.String:
		v.SetString(f.text)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanFloat():
		v.SetFloat(f.number)
	case v.CanInt():
		v.SetInt(int64(f.rng.Uint64()) >> f.rng.IntN(64))
	default:
		v.SetUint(f.rng.Uint64() >> f.rng.IntN(64))
	}
}
