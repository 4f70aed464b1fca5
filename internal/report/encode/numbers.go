package encode

// triples has the three digits of each number below 1000.
var triples = func() (all [1000][3]byte) {
	for n := range all {
		all[n] = [3]byte{byte('0' + n/100), byte('0' + n/10%10), byte('0' + n%10)}
	}
	return all
}()

// appendUint is strconv.AppendUint without its scratch buffer. It is small enough to be inlined.
func appendUint(b []byte, n uint64) []byte {
	if n < 10 {
		return append(b, byte('0'+n))
	}
	return appendDigits(b, n)
}

func appendDigits(b []byte, n uint64) []byte {
	switch {
	case n < 100:
		return append(b, triples[n][1], triples[n][2])
	case n >= 1000:
		b, n = appendUint(b, n/1000), n%1000
	}
	return append(b, triples[n][0], triples[n][1], triples[n][2])
}

func appendInt(b []byte, n int64) []byte {
	if n < 0 {
		return appendUint(append(b, '-'), -uint64(n))
	}
	return appendUint(b, uint64(n))
}

// appendFraction appends a point and so many billionths, which are more than none, without zeros at the end.
func appendFraction(b []byte, billionths uint32) []byte {
	b = append(b, '.')
	for ; billionths != 0; billionths = billionths % 1e6 * 1000 {
		digits := &triples[billionths/1e6]
		b = append(b, digits[0], digits[1], digits[2])
	}
	for b[len(b)-1] == '0' {
		b = b[:len(b)-1]
	}
	return b
}
