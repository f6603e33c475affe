package mirror_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/shadowd/shadowd/shadow/mirror"
)

func TestSharedVectors(t *testing.T) {
	var file struct {
		Vectors []struct {
			ID                 string
			Sample, Percentage float64
		}
	}
	text, err := os.ReadFile("testdata/sampling.json")
	if err != nil || json.Unmarshal(text, &file) != nil || len(file.Vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range file.Vectors {
		for offset, want := range map[float64]bool{-0.5: false, 0.5: true} {
			if mirror.InSample(v.ID, (v.Sample+offset)/(1<<32)) != want || mirror.InPercentage(v.ID, 100*(v.Percentage+offset)/(1<<32)) != want {
				t.Errorf("%q is not at its positions", v.ID)
			}
		}
	}
}

func TestSharesOfSequentialIDsAreEvenAndIndependent(t *testing.T) {
	const n = 100_000
	for _, share := range []float64{0, 0.01, 0.1, 0.5, 1} {
		var sampled, rolledOut, both float64
		for i := range n {
			id := fmt.Sprint("uid_", i)
			s, p := mirror.InSample(id, share), mirror.InPercentage(id, 100*share)
			sampled, rolledOut, both = sampled+one(s), rolledOut+one(p), both+one(s && p)
		}
		for _, c := range [][2]float64{{sampled, share}, {rolledOut, share}, {both, share * share}} {
			if got, p := c[0], c[1]; math.Abs(got-n*p) > 4*math.Sqrt(n*p*(1-p)) {
				t.Errorf("share %v: %v ids, want about %v", share, got, n*p)
			}
		}
	}
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
