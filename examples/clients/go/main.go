// This client calls public_holiday over HTTP, and retries without running the
// call twice. Set CAPHOST_KEY, and CAPHOST_URL if the host is elsewhere.
package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

type calendar struct {
	Days []struct {
		Date, Name, Kind string
	}
	WorkingDays int `json:"working_days"`
}

// reply holds a success or an error.
type reply struct {
	Data      struct{ Result calendar }
	ErrorCode string `json:"error_code"`
	Message   string
	Execution struct{ Status string }
}

var client = http.Client{Timeout: 35 * time.Second}

func request(method, path string, body []byte) (r reply, err error) {
	req, err := http.NewRequest(method, cmp.Or(os.Getenv("CAPHOST_URL"), "http://127.0.0.1:8080")+path, bytes.NewReader(body))
	if err != nil {
		return r, err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("CAPHOST_KEY"))
	req.Header.Set("Content-Type", "application/json")
	response, err := client.Do(req)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&r)
	return r, err
}

func holidays(region, start, end string) (calendar, error) {
	id := rand.Text()
	body, err := json.Marshal(map[string]string{"invocation_id": id, "region": region, "start_date": start, "end_date": end})
	if err != nil {
		return calendar{}, err
	}
	for attempt := range 3 {
		time.Sleep(time.Duration(attempt) * time.Second)
		var r reply
		r, err = request(http.MethodPost, "/v1/capabilities/public_holiday", body)
		if r.ErrorCode == "duplicate_invocation" && r.Execution.Status == "succeeded" {
			// An earlier attempt ran, and its answer was lost on the way.
			r, err = request(http.MethodGet, "/v1/executions/"+id, nil)
		}
		if err != nil {
			continue // No answer arrived, so the same id is sent again.
		}
		if r.ErrorCode == "" {
			return r.Data.Result, nil
		}
		if err = fmt.Errorf("%s: %s", r.ErrorCode, r.Message); r.ErrorCode != "invocation_in_progress" {
			break
		}
	}
	return calendar{}, err
}

func main() {
	c, err := holidays("CN", "2026-10-01", "2026-10-10")
	if err != nil {
		log.Fatal(err)
	}
	for _, day := range c.Days {
		fmt.Println(day.Date, day.Name, day.Kind)
	}
	fmt.Println(c.WorkingDays, "working days")
}
