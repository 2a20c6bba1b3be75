// Package rest is what the clients' API and the admin API share: the envelope,
// pages, query parameters, and the pieces of an OpenAPI document that describe them.
package rest

import (
	"encoding/json"
	"net/http"

	"github.com/caphost/caphost/host/internal/web"
)

// Opening is what comes before a reply's data.
const Opening = `{"data":`

// Closed appends what follows a reply's data.
func Closed(w http.ResponseWriter, body []byte) []byte {
	return append(append(append(body, `,"request_id":"`...), web.RequestID(w)...), "\"}\n"...)
}

// SendData answers with a value in the envelope.
func SendData[T any](w http.ResponseWriter, status int, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		web.Send(w, status, Closed(w, append([]byte(Opening), data...)))
	}
	return err
}

// Page is part of a list.
type Page[T any] struct {
	Items      []T    `json:"items" doc:"Newest first, unless the route says otherwise."`
	NextCursor string `json:"next_cursor,omitempty" doc:"Send it as cursor for the next page. Absent on the last."`
}

// Whole makes the only page of a list.
func Whole[T any](items []T) Page[T] {
	if items == nil {
		items = []T{}
	}
	return Page[T]{Items: items}
}

// Paged makes a page from items, of which there are more than size if another follows.
func Paged[T any](items []T, size int, id func(T) string) Page[T] {
	if len(items) > size {
		return Page[T]{items[:size], id(items[size-1])}
	}
	return Whole(items)
}
