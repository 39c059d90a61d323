/* The farm's hosts and their devices. */
#include <string.h>

#include "coordinator/report/standing.h"
#include "coordinator/web/sections.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"

#define TROUBLES_SHOWN 5

static enum mark standing_mark(struct pair standing)
{
    if (strcmp(standing.name, "online") == 0)
        return MARK_GOOD;
    return standing_is_fault(standing) ? MARK_BAD : MARK_NONE;
}

void section_fleet(struct page *page)
{
    const struct status_reply *status = page->status;
    if (!text_empty(status->problem))
        page_verdict(page, EXIT_FAILED, status->problem);
    size_t online = 0, devices = 0, ready = 0, troubles = 0;
    for (size_t i = 0; i < status->n_agents; i++) {
        const struct agent_state *agent = &status->agents[i];
        online += agent->online;
        devices += agent->host.n_devices;
        for (size_t d = 0; d < agent->host.n_devices; d++) {
            struct pair standing = device_standing(agent, &agent->host.devices[d]);
            ready += standing_mark(standing) == MARK_GOOD;
            if (standing_is_fault(standing) && troubles++ < TROUBLES_SHOWN)
                page_verdict(page, EXIT_INCOMPLETE,
                             standing_sentence(agent, &agent->host.devices[d], page->arena));
        }
    }
    if (status->n_agents == 0) /* as in a home that only `gpufarm run` has used */
        return;
    MARKUP(page->out,
           "<p class=\"figures\"><span><b>%zu of %zu</b> hosts online</span>"
           "<span><b>%zu of %zu</b> devices ready</span><span><b>%zu</b> in progress</span></p>",
           online, status->n_agents, ready, devices, status->n_runs);
}

static void write_device(struct page *page, const struct agent_state *agent,
                         const struct device *device)
{
    struct pair standing = device_standing(agent, device);
    MARKUP(page->out, "<tr><td>%s</td><td>", agent->host.name);
    page_badge(page, standing_mark(standing), standing.name);
    g_autofree char *silence = text_from_duration_ms(MAX(clock_wall_ms() - agent->seen_ms, 0));
    if (!agent->online)
        MARKUP(page->out, " <small>for %s</small>", silence);
    MARKUP(page->out, "</td><td title=\"%s\">%s <small>%s</small></td><td>%s</td><td>%s</td><td>",
           device->uuid, device->model, device->product, device->arch, device->driver);
    for (size_t i = 0; i < agent->host.n_stacks; i++) {
        const struct stack *stack = &agent->host.stacks[i];
        g_autofree char *versions = stack_versions(stack);
        if (stack->backend == device->backend)
            MARKUP(page->out, "<span class=\"label\" title=\"%s\">%s</span> ", versions,
                   stack->name);
    }
    MARKUP(page->out, "</td>");
    if (device == agent->host.devices)
        page_count_cell(page, agent->leased_jobs, MARK_NONE);
    else
        page_cell(page, "");
    MARKUP(page->out, "<td>%s</td></tr>\n", standing.value);
}

int render_fleet(struct page *page, G_GNUC_UNUSED struct error *err)
{
    page->is_live = true;
    page_open_heading(page, "Fleet");
    MARKUP(page->out, "</h1>");
    section_fleet(page);
    if (page->status->n_agents == 0) {
        MARKUP(page->out, "<p>No agent is enrolled. This makes a token for one:</p>");
        page_command(page, "gpufarm invite agent NAME");
        return 0;
    }
    page_open_table(page, "host|state|device|architecture|driver|stacks|>jobs on the host|note");
    for (size_t i = 0; i < page->status->n_agents; i++) {
        const struct agent_state *agent = &page->status->agents[i];
        for (size_t d = 0; d < agent->host.n_devices; d++)
            write_device(page, agent, &agent->host.devices[d]);
    }
    page_close_table(page);
    return 0;
}
