package main

import (
	"context"
	"fmt"

	"github.com/caphost/caphost/sdk"
)

type Batch struct {
	Refunds []Request `json:"refunds" min:"1" max:"100" doc:"The refunds to make, one for each order."`
}

type BatchResult struct {
	Refunds []Refund `json:"refunds" doc:"The refunds that were made, in order. There are fewer than were asked for if the call was stopped."`
}

func (s *shop) refundBatch(ctx context.Context, batch Batch) (BatchResult, error) {
	// A second refund of an order would have the first one's idempotency key.
	seen := map[string]bool{}
	for _, r := range batch.Refunds {
		if seen[r.Order] {
			return BatchResult{}, sdk.InvalidArgument("refunds", "has order %s twice; add the amounts", r.Order)
		}
		seen[r.Order] = true
	}

	var result BatchResult
	sdk.Charge(ctx, 0) // A call that never charges costs the most.
	for i, r := range batch.Refunds {
		select {
		case <-ctx.Done():
			return result, nil // Between two refunds it is known what was done, so say that.
		default:
		}
		sdk.Progress(ctx, float64(i), float64(len(batch.Refunds)), "refunding "+r.Order)
		refund, err := s.refund(ctx, r)
		if err != nil {
			return BatchResult{}, fmt.Errorf("after %d refunds: %w", i, err)
		}
		sdk.Charge(ctx, 1)
		result.Refunds = append(result.Refunds, refund)
	}
	return result, nil
}
