// Package workload describes a load test, and turns it into a schedule of reads and
// writes. The schedule is open-loop and repeatable: it depends on the seed alone.
package workload

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/shadowd/shadowd/internal/strictyaml"
	"github.com/shadowd/shadowd/shadow/projection"
)

// Workload is a workload file. Begin with Default or Load.
type Workload struct {
	Name string `yaml:"-"`
	Seed uint64 `yaml:"seed"`

	// Rate is reads a second, for Duration. Stages replace both.
	Rate     float64       `yaml:"rate"`
	Duration time.Duration `yaml:"duration"`
	Stages   []Stage       `yaml:"stages"`
	// Ramp is empty, or FirestoreRamp to climb to Rate.
	Ramp string `yaml:"ramp"`
	// Arrivals is Poisson or Constant.
	Arrivals string `yaml:"arrivals"`

	Entities int `yaml:"entities"`
	// Zipf is the exponent of the entities' popularity. Zero is uniform.
	Zipf float64 `yaml:"zipf"`
	// Namespaces are those read. Without them, it is those of Risk, or all if that leaves none.
	Namespaces []string `yaml:"namespaces"`
	Risk       string   `yaml:"risk"`
	// Burst reads every namespace of an entity at once, as a new connection does.
	Burst bool `yaml:"burst"`
	// Changes and UnrelatedWrites are writes for each read: to a projection, and to a field that none reads.
	Changes         float64 `yaml:"changes"`
	UnrelatedWrites float64 `yaml:"unrelated_writes"`

	Instances int `yaml:"instances"`
	// Warm fills the cache before the run.
	Warm bool `yaml:"warm"`
	// VersionBump is when every instance moves to the next global version, and so to an empty cache.
	VersionBump time.Duration `yaml:"version_bump"`
	// Faults is how many episodes of each to plant.
	Faults  map[Fault]int `yaml:"faults"`
	Outages []Outage      `yaml:"outages"`
}

// The values of Arrivals and Ramp.
const (
	Poisson       = "poisson"
	Constant      = "constant"
	FirestoreRamp = "firestore"
)

// Outage makes Redis slow for the app's instances, or without a Delay, dead.
type Outage struct {
	At    time.Duration `yaml:"at"`
	For   time.Duration `yaml:"for"`
	Delay time.Duration `yaml:"delay"`
}

// Default is a workload file with nothing in it.
func Default() Workload {
	return Workload{Name: "custom", Seed: 1, Rate: 4100, Arrivals: Poisson, Entities: 10_000, Zipf: 1, Instances: 4}
}

//go:embed presets/*.yaml
var presets embed.FS

// Presets lists the workloads that Load knows by name.
func Presets() (names []string) {
	files, _ := presets.ReadDir("presets")
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// Load reads a preset, or else a file.
func Load(name string) (Workload, error) {
	file, err := presets.Open("presets/" + name + ".yaml")
	if err != nil {
		file, err = os.Open(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Workload{}, fmt.Errorf("the workload %q is neither a file nor a preset (%s)", name, strings.Join(Presets(), ", "))
	} else if err != nil {
		return Workload{}, err
	}
	defer file.Close()
	return Parse(name, file)
}

// Parse reads a workload file. Its errors give the line and the fix.
func Parse(name string, text io.Reader) (Workload, error) {
	w := Default()
	w.Name = strings.TrimSuffix(path.Base(name), path.Ext(name))
	file, err := strictyaml.Decode(name, text, os.LookupEnv, &w)
	if err != nil {
		return w, err
	}
	if len(w.Stages) > 0 && file.Line("rate") > 0 {
		return w, file.Errorf("rate", "stages set the rate; keep one or the other")
	}
	if key, problem := w.problem(); problem != "" {
		return w, file.Errorf(key, "%s", problem)
	}
	return w, nil
}

// Check says what is wrong with a workload that was not read from a file.
func (w *Workload) Check() error {
	if key, problem := w.problem(); problem != "" {
		return fmt.Errorf("workload %s: %s: %s", w.Name, key, problem)
	}
	return nil
}

// SetDuration changes Duration. A shorter one brings the outages and the version bump forward in proportion.
func (w *Workload) SetDuration(duration time.Duration) {
	if duration > 0 && duration < w.Duration {
		shorten := func(d time.Duration) time.Duration {
			return time.Duration(math.Ceil(float64(d) * float64(duration) / float64(w.Duration)))
		}
		w.VersionBump, w.Outages = shorten(w.VersionBump), slices.Clone(w.Outages)
		for i, outage := range w.Outages {
			w.Outages[i] = Outage{shorten(outage.At), shorten(outage.For), outage.Delay}
		}
	}
	w.Duration = duration
}

// CheckFits refuses an outage or a version bump that a run of this length would pass without meeting.
func (w *Workload) CheckFits(length time.Duration) error {
	tooLate := func(what string, at time.Duration) error {
		return fmt.Errorf("workload %s ends after %s, before its %s at %s: run it longer, or move that earlier", w.Name, length, what, at)
	}
	if w.VersionBump >= length {
		return tooLate("version bump", w.VersionBump)
	}
	for _, outage := range w.Outages {
		if outage.At >= length {
			return tooLate("outage", outage.At)
		}
	}
	return nil
}

// Limits of a workload.
const (
	MaxRate      = 10_000_000
	maxEntities  = 5_000_000
	maxInstances = 1000
	maxEpisodes  = 10_000 // of one fault
	MaxDuration  = 365 * 24 * time.Hour
)

func upTo(value, most float64) bool { return value >= 0 && value <= most }

func (w *Workload) problem() (key, problem string) {
	type rule struct {
		holds        bool
		key, problem string
	}
	rules := []rule{
		{w.Rate > 0 && w.Rate <= MaxRate, "rate", fmt.Sprintf("give reads a second, above 0 and up to %d", MaxRate)},
		{w.Duration >= 0 && w.Duration <= MaxDuration, "duration", "give a time of up to a year, as in 30s"},
		{len(w.Stages) == 0 || (w.Duration == 0 && w.Ramp == ""), "stages", "stages replace duration and ramp; keep one or the other"},
		{w.Ramp == "" || w.Ramp == FirestoreRamp, "ramp", "write `firestore`, or leave it out"},
		{w.Arrivals == Poisson || w.Arrivals == Constant, "arrivals", "write `poisson` or `constant`"},
		{w.Entities >= 1 && w.Entities <= maxEntities, "entities", fmt.Sprintf("give a number from 1 to %d", maxEntities)},
		{upTo(w.Zipf, 10), "zipf", "give an exponent from 0 (uniform) to 10"},
		{w.Risk == "" || w.Risk == "low" || w.Risk == "critical", "risk", "write `low` or `critical`"},
		{w.Risk == "" || len(w.Namespaces) == 0, "risk", "risk and namespaces both choose what is read; keep one"},
		{upTo(w.Changes, 1), "changes", "give writes for each read, from 0 to 1"},
		{upTo(w.UnrelatedWrites, 1), "unrelated_writes", "give writes for each read, from 0 to 1"},
		{w.Instances >= 1 && w.Instances <= maxInstances, "instances", fmt.Sprintf("give a number from 1 to %d", maxInstances)},
	}
	for i, stage := range w.Stages {
		rules = append(rules,
			rule{upTo(stage.Rate, MaxRate), fmt.Sprintf("stages.%d.rate", i), fmt.Sprintf("give reads a second, from 0 to %d", MaxRate)},
			rule{stage.For > 0 && stage.For <= MaxDuration, fmt.Sprintf("stages.%d.for", i), "give the stage's length, as in `for: 10s`"})
	}
	for i, outage := range w.Outages {
		rules = append(rules, rule{outage.For > 0, fmt.Sprintf("outages.%d.for", i), "give the outage's length, as in `for: 2s`"})
	}
	for fault, episodes := range w.Faults {
		rules = append(rules,
			rule{slices.Contains(Faults, fault), "faults." + string(fault), fmt.Sprintf("unknown fault; the faults are %v", Faults)},
			rule{episodes >= 0 && episodes <= maxEpisodes, "faults." + string(fault), fmt.Sprintf("give a number of episodes, up to %d", maxEpisodes)})
	}
	for _, r := range rules {
		if !r.holds {
			return r.key, r.problem
		}
	}
	return "", ""
}

// Choose returns the places in configured of the namespaces that the workload reads.
func (w *Workload) Choose(configured []*projection.Namespace) (chosen []int, err error) {
	var all []int
	var names []string
	for i, ns := range configured {
		all, names = append(all, i), append(names, ns.Name)
		if ns.Risk == w.Risk || slices.Contains(w.Namespaces, ns.Name) {
			chosen = append(chosen, i)
		}
	}
	for _, name := range w.Namespaces {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("workload %s: the namespace %q is not one of those configured (%s)", w.Name, name, strings.Join(names, ", "))
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no namespace is configured")
	} else if len(chosen) == 0 {
		return all, nil
	}
	return chosen, nil
}
