package loadgen

import "sync"

// fence keeps chance fill races out of a run, so that the only ones are those planted. A writer
// holds back its invalidation until the fetches that may have seen the old value have ended.
// Reads never wait, so their latency is the app's own.
type fence struct {
	writing sync.Mutex

	mu       sync.Mutex
	fetching *sync.WaitGroup
}

// fences are shared among entities, so that their number is fixed.
type fences [1024]fence

func (all *fences) of(entity int) *fence { return &all[entity%len(all)] }

// enter begins a fetch. Call Done on the result once its value is stored and mirrored.
func (f *fence) enter() *sync.WaitGroup {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fetching == nil {
		f.fetching = new(sync.WaitGroup)
	}
	f.fetching.Add(1)
	return f.fetching
}

// awaitFetches waits for the fetches that have begun so far. It needs the writing lock.
func (f *fence) awaitFetches() {
	f.mu.Lock()
	earlier := f.fetching
	f.fetching = nil
	f.mu.Unlock()
	if earlier != nil {
		earlier.Wait()
	}
}
