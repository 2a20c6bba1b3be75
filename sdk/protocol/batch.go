package protocol

import "runtime"

const (
	// QueuedParts is how many parts wait to be sent, before their calls do.
	QueuedParts = 256
	// batchBytes ends a batch, which keeps it in gRPC's small buffers.
	batchBytes = 32 << 10
)

// SendBatches sends whatever parts are waiting as one batch, again and again
// until done is closed. It uses no timer, so a lone call waits for nobody.
func SendBatches(done <-chan struct{}, parts <-chan *Part, send func(*Batch) error) {
	for {
		var batch []*Part
		select {
		case first := <-parts:
			runtime.Gosched() // The calls that are ready to run join it.
			batch = append(make([]*Part, 0, 1+len(parts)), first)
		case <-done:
			return
		}
		for size := len(batch[0].GetMessage()); len(parts) > 0 && size < batchBytes; {
			batch = append(batch, <-parts)
			size += len(batch[len(batch)-1].GetMessage())
		}
		_ = send(&Batch{Parts: batch}) // After a failed send, it is the receive that tells why.
	}
}
