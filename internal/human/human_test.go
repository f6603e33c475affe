package human

import "testing"

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Plural(1, "entity"), "1 entity"}, {Plural(1200, "entity"), "1,200 entities"}, {Plural(2, "key"), "2 keys"}, {Plural(0, "miss"), "0 misses"},
		{Share(0.00001), "0.001%"}, {Share(0.12345), "12.3%"}, {Number(1234.5), "1,235"},
		{Seconds(0), "0 s"}, {Seconds(0.00025), "250 µs"}, {Seconds(90), "90 s"}, {Seconds(86400), "24 h"}, {Seconds(604800), "7 days"},
		{Dollars(3807.2), "$3,807"}, {Dollars(-1.5), "−$1.50"}, {Dollars(0.000356), "$0.000356"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
