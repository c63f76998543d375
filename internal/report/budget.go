package report

import (
	"sync"
	"time"

	"k8s.io/utils/lru"
)

// maxAccounts bounds a budget's memory. The account that is forgotten is the one that was used longest ago.
const maxAccounts = 10_000

// budget is a rate limit for each account. Work adds to the account's debt, which shrinks as time passes. An object whose
// account owes too much is requeued, so that it occupies no worker.
type budget struct {
	mu      sync.Mutex
	paidOff *lru.Cache // account to time.Time
}

func newBudget() *budget { return &budget{paidOff: lru.New(maxAccounts)} }

func (b *budget) debt(account lru.Key, now time.Time) time.Duration {
	if paidOff, ok := b.paidOff.Get(account); ok {
		return max(0, paidOff.(time.Time).Sub(now))
	}
	return 0
}

func (b *budget) charge(account lru.Key, cost time.Duration, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.paidOff.Add(account, now.Add(b.debt(account, now)+cost))
}
