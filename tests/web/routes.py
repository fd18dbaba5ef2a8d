"""The callers allowed on each route; all others are denied.

`{name}` is a key of `SeededApp.ids`.
"""

from dataclasses import dataclass

from tests.support.harness import MANDATE, build_terms
from tests.support.mail_driver import build_email
from tests.support.seeded_app import BUSY_COMMITMENT, CAMPAIGN, SCRIPT

# Each caller on the right has the access of the one on the left, unless a row excludes it.
DERIVED_CALLERS = {
    "talent": "talent_member",
    "brand": "brand_member",
    # In the talent's agency, but the manager of other talents.
    "agency": "manager",
    "other_agency": "other_manager",
    # Both own another brand. `cc` is a participant of the rooms of `room` and `booked`.
    "other_brand": "cc former_member",
    # Uses the token that they had as a member, so even a public route may refuse them.
    "nobody": "removed_member",
}
CALLER_GROUPS = {
    "guests": "guest other_guest",
    "ais": "talent_ai brand_ai agency_ai operator_ai",
    "agents": "agency full_agency agency_ai",
    "hosts": "talent talent_ai agents",
    "visitors": "brand brand_ai",
    "parties": "hosts visitors cc",
    "members": "talent_member brand_member manager other_manager",
    "approvers": "talent full_agency",
    "talents": "hosts other_talent",
    "brands": "visitors other_brand",
    "lone_agencies": "other_agency former_agency",
    "pretenders": "former_acting asking_acting",
    "agencies": "agents lone_agencies pretenders",
    "operators": "operator operator_ai operator_playing",
    "dealers": "talents brands lone_agencies",
    "accounts": "dealers operators",
    "owners": "accounts -agents -ais",
    "known": "accounts guests",
    "anyone": "known nobody pretenders",
}

# The callers who may know that each resource exists. All others must get the same response as for a
# nonexistent id.
RESOURCES_VISIBLE_TO = {
    "parties": "room offer booked invoice invoice_payment credit_note item sales_report asset",
    "parties -cc": "disputed scripted",
    "hosts": "home draft decision host_asset commitment fact mail",
    "visitors": "brand_home brand_draft campaign",
    "hosts guest": "guest_room",
    "other_agency": "lead block",
    "talent -members": "unconfirmed_email",
    "operators": "payment run playground",
    "talent talent_ai": "token connection agency attachment member",
    "agency": "shortlist unclaimed",
    "talent talent_ai agents": "statement transfer",
}
LITERAL_PLACEHOLDERS = {"step": "deliver", "role": "talent", "verb": "close", "script": "Tiny"}

# Columns: method, path, allowed callers, `< body name`, and `= status` if an error is expected.
API_ROUTE_TABLE = """
POST   /accounts                        operators -ais  < account
GET    /me                              known
PUT    /profile                         known -ais  < profile
POST   /sign-in                         anyone  < email
GET    /tokens                          owners
POST   /tokens                          owners  < label
DELETE /tokens/{token}                  talent -members
GET    /members                         owners
POST   /members                         owners -members  < member
PUT    /members/{member}                talent -members  < member_role
DELETE /members/{member}                talent -members
PUT    /me/name                         owners  < own_name
DELETE /sessions                        owners
GET    /account/export                  owners -members
POST   /account/delete                  owners -members  < wrong_handle = 422

GET    /rooms                           known
POST   /rooms                           nobody guests brands  < host
POST   /rooms/{guest_room}/claim        brands  < guest_token
POST   /rooms/{room}/claim              visitors  < guest_token
POST   /rooms/{room}/pause              hosts -ais  < paused
GET    /rooms/{room}/mandate            hosts  = 404
PUT    /rooms/{room}/mandate            hosts -ais  < deal_limits
DELETE /rooms/{room}/mandate            hosts -ais
GET    /rooms/{room}/mode               hosts
PUT    /rooms/{room}/mode               hosts -ais  < mode
GET    /rooms/{room}/participants       parties
PUT    /rooms/{room}/contact            hosts brand -ais -brand_member  < participant
PUT    /rooms/{room}/signer             hosts brand -ais -brand_member  < participant
DELETE /rooms/{room}/signer             hosts brand -ais -brand_member
DELETE /rooms/{room}/participants/{participant}  hosts brand -ais -brand_member
POST   /rooms/{room}/read               parties
POST   /rooms/{room}/messages           parties  < message
POST   /rooms/{scripted}/messages       parties operator_playing -cc  < message
POST   /rooms/{guest_room}/messages     hosts guest  < message
GET    /rooms/{room}/messages           parties
GET    /rooms/{room}/messages?pane=visitor  parties
GET    /rooms/{guest_room}/messages     hosts guest
GET    /rooms/{home}/messages           hosts
GET    /rooms/{brand_home}/messages     visitors
GET    /rooms/{room}/events             parties
POST   /rooms/{room}/to-brand           hosts -ais  < message
POST   /rooms/{room}/proposals          parties -talent_ai -agency_ai  < proposal
POST   /deals                           talents -ais  < new_deal
GET    /offers/{offer}/signed-file      hosts -ais  = 409
PUT    /offers/{offer}/signed-file      hosts -ais  < asset = 409
POST   /offers/{offer}/signing-link     parties -ais  = 409
POST   /rooms/{guest_room}/proposals    guest  < proposal
GET    /rooms/{room}/offer              parties
GET    /rooms/{room}/drafts             parties
POST   /rooms/{room}/assets             parties  < file
GET    /rooms/{room}/assets             parties
GET    /assets/{asset}                  parties
GET    /assets/{asset}/file             parties
GET    /assets/{host_asset}             hosts
GET    /assets/{host_asset}/file        hosts

GET    /offers/{offer}/versions         parties
GET    /offers/{offer}/approvals        parties
GET    /offers/{offer}/warnings         parties
GET    /decisions/{decision}/warnings   hosts
GET    /drafts/{draft}/warnings         hosts
POST   /offers/{offer}/approve          approvers brand  < version
POST   /offers/{offer}/reject           parties -ais -cc  < version
POST   /offers/{offer}/counter          parties  < counter
GET    /offers/{offer}/agreement        parties
GET    /offers/{offer}/signatures       parties
GET    /offers/{offer}/comparisons      hosts
POST   /offers/{offer}/comparisons      hosts  < asset
GET    /pipeline                        talents lone_agencies
GET    /pipeline/deals?stage=booked     talents lone_agencies
GET    /pipeline/totals                 talents lone_agencies
PUT    /pipeline/deals/{offer}/reason   hosts -ais  < loss_reason = 409
GET    /rooms/{room}/brand-history      hosts
GET    /brand-histories                 talents lone_agencies
GET    /calendar-feed                   talents lone_agencies -ais
POST   /calendar-feed                   talents lone_agencies -ais
DELETE /calendar-feed                   talents lone_agencies -ais
GET    /action-items                    dealers
GET    /leads                           talents lone_agencies
POST   /leads/{lead}/assign             other_agency  < no_talents = 422
POST   /leads/{lead}/route              other_agency  < no_excerpts = 409
POST   /leads/{lead}/dismiss            other_agency
POST   /leads/{lead}/block              other_agency
GET    /blocks                          talents lone_agencies
DELETE /blocks/{block}                  other_agency
GET    /decisions                       known
POST   /decisions/{decision}/answer     approvers  < accept
POST   /drafts/{draft}/send             hosts -ais
POST   /drafts/{brand_draft}/send       brand
POST   /drafts/{draft}/discard          hosts

GET    /offers/{booked}/payment         parties
GET    /offers/{booked}/invoice         parties
GET    /offers/{booked}/invoices        parties
GET    /offers/{booked}/billing         parties
PUT    /offers/{booked}/billing         parties -ais -cc  < billing
GET    /invoices/{invoice}              parties
POST   /invoices/{invoice}/send         hosts -ais
PUT    /invoices/{invoice}/reminders    hosts -ais  < enabled
GET    /invoices/{invoice}/payments     parties
POST   /invoices/{invoice}/payments     approvers  < part_payment
POST   /invoices/{invoice}/payments/{invoice_payment}/reverse  approvers
POST   /invoices/{invoice}/credit-notes  approvers  < credit
GET    /invoices/{invoice}/credit-notes/{credit_note}  parties
GET    /invoice-settings                talents lone_agencies
PUT    /invoice-settings                talent other_talent lone_agencies -members  < prefix
POST   /invoice-settings/attachments    talent other_talent lone_agencies -members  < pdf_file
DELETE /invoice-settings/attachments/{attachment}  talent -members
GET    /offers/{booked}                 parties
POST   /offers/{booked}/amend           parties -talent_ai -agency_ai  < amend
POST   /offers/{booked}/steps/{step}    hosts -ais  < note
GET    /offers/{booked}/items           parties
PUT    /items/{item}/live               hosts -ais  < url_of_post
DELETE /items/{item}/live               hosts -ais
GET    /offers/{booked}/sales-reports   parties
POST   /offers/{booked}/sales-reports   parties -ais -cc  < sales
DELETE /sales-reports/{sales_report}    approvers brand
POST   /offers/{booked}/checkout        brand
GET    /payouts                         talents lone_agencies
GET    /legal-details                   dealers
PUT    /legal-details                   dealers -agents -ais -members  < legal_details
PUT    /payouts                         talent other_talent lone_agencies -members  < payouts
POST   /payouts/stripe                  talent other_talent
GET    /disputes                        operators
POST   /offers/{disputed}/ruling        operators -ais  < ruling
GET    /payments                        operators
POST   /payments/{payment}/resolve      operators -ais  < remedy
POST   /inbound/stripe
POST   /inbound/email                   operators -ais  < mail

GET    /media-kit                       talents
PUT    /media-kit                       talents -ais  < media_kit
GET    /media-kit/photo                 talents  = 404
POST   /media-kit/photo                 talents -ais  < pdf_file = 422
DELETE /media-kit/photo                 talents -ais
GET    /roster-page                     agencies
PUT    /roster-page                     agencies -ais  < introduction
GET    /shortlists                      agencies -ais
POST   /shortlists                      agencies -ais  < shortlist = 422
DELETE /shortlists/{shortlist}          agency
GET    /mandate                         talents
PUT    /mandate                         approvers other_talent  < mandate
POST   /mandate/undo                    approvers other_talent  < undo
GET    /commitments                     talents
POST   /commitments                     talents  < busy
DELETE /commitments/{commitment}        approvers
POST   /commitments/import              talents  < calendar
GET    /memory                          known
PUT    /memory/about.new                dealers -ais  < value
DELETE /memory/{fact}                   hosts -ais
PUT    /memory/{fact}/published         hosts -ais  < text
DELETE /memory/{fact}/published         hosts -ais

GET    /campaigns                       brands
POST   /campaigns                       brands  < campaign
GET    /campaigns/{campaign}            visitors
PUT    /campaigns/{campaign}            visitors  < campaign
POST   /campaigns/{campaign}/close      visitors
POST   /campaigns/{campaign}/reopen     visitors
GET    /rooms/{room}/campaign           visitors
PUT    /rooms/{room}/campaign           visitors  < campaign_id
GET    /talents                         brands

GET    /scripts                         operators -ais
POST   /scripts                         operators -ais  < script
POST   /scripts/{script}/rooms          operators -ais
GET    /rooms/{scripted}/script         parties operators -cc
DELETE /rooms/{scripted}/script         parties operators -cc

GET    /receivables                     talents lone_agencies
GET    /exports/invoices                talents lone_agencies
GET    /statements                      talents lone_agencies
GET    /statements/{statement}          hosts
GET    /statements/{statement}/pdf      hosts
POST   /statements/{statement}/transfers  agents -ais  < transfer = 422
POST   /statements/{statement}/transfers/{transfer}/reverse  agency
GET    /roster                          agencies
POST   /roster                          agencies -ais  < newcomer
PUT    /roster/default-room-mode        agencies -ais  < mode
POST   /roster/requests                 agencies -ais  < other_handle
POST   /roster/import                   agencies -ais  < roster
POST   /roster/read-page                agencies -ais  < url = 422
GET    /roster/{handle}                 agencies -other_agency
GET    /roster/{unclaimed}              agency
POST   /roster/{unclaimed}/invite       agency
PUT    /roster/{unclaimed}/email        agency  < email
PUT    /roster/{unclaimed}/manager      agency  < manager
PUT    /roster/{unclaimed}/commission   agency  < commission
DELETE /roster/{unclaimed}              agency
GET    /agencies                        talent other_talent -members
GET    /agencies/acts                   talent other_talent -members
PUT    /agencies/{agency}               talent -members  < powers
PUT    /agencies/{agency}/commission    talent -members  < no_commission
DELETE /agencies/{agency}               talent -members
POST   /agencies/{agency}/payment-details  talent -members  < keep
"""

PAGE_ROUTE_TABLE = """
GET    /                                anyone
GET    /metrics                         operators
POST   /mcp                             known pretenders  < ping
GET    /.well-known/oauth-protected-resource  anyone
GET    /.well-known/oauth-protected-resource/mcp  anyone
GET    /.well-known/oauth-authorization-server  anyone
POST   /oauth/register                  anyone = 400
POST   /oauth/token                     anyone  < oauth_refresh = 400
POST   /oauth/revoke                    anyone  < oauth_refresh
GET    /oauth/authorize?{oauth_query}   owners
POST   /oauth/authorize?{oauth_query}   owners = 409
GET    /robots.txt                      anyone
GET    /favicon.ico                     anyone
GET    /sign-in                         anyone
POST   /sign-in                         anyone  < email
GET    /sign-in/{link}                  anyone
POST   /sign-in/{link}                  anyone
POST   /sign-out                        anyone
GET    /unsubscribe/{mailbox}           anyone
POST   /unsubscribe/{mailbox}           anyone
GET    /mail/open/{door}                anyone
POST   /mail/open/{door}                anyone
GET    /sign/{signing_link}             anyone
POST   /sign/{signing_link}             anyone  = 422
POST   /sign/{signing_link}/renew       anyone  = 409
GET    /deals/new                       talents lone_agencies -ais
POST   /deals/new                       talents -ais  < pitch_form
GET    /rooms/{room}/write-offer        hosts -ais
POST   /rooms/{room}/write-offer        hosts -ais  = 422
POST   /offers/{offer}/signed-file      hosts -ais  < file = 409
POST   /offers/{offer}/signing-link     parties -ais  = 409
GET    /mail/{mail}/original            talent -members
POST   /webhooks/twilio
POST   /webhooks/twilio/status

GET    /onboarding                      anyone
POST   /onboarding                      nobody guests  < text
GET    /onboarding/{role}               nobody guests talents -agents
POST   /onboarding/{role}               nobody guests talents -agents  < name
GET    /onboarding/{role}/form          nobody guests talents -agents
POST   /onboarding/{role}/form          nobody guests talents -agents  < name
GET    /onboarding/{role}/review        nobody guests talents -agents
POST   /onboarding/{role}/review

GET    /z/{handle}                      anyone
HEAD   /z/{handle}                      anyone
GET    /agencies/{agency_handle}        anyone
GET    /shortlists/{shortlist_token}    anyone
GET    /z/{handle}/photo.jpg            anyone  = 404
GET    /z/{handle}/media-kit.pdf        anyone
GET    /z/{handle}/preview.png          anyone
POST   /z/{handle}/messages             nobody guests brands  < message
POST   /z/{handle}/proposals            nobody guests brands  < proposal

GET    /account                         accounts -ais agency_ai
GET    /account/switch                  accounts
POST   /account/tokens                  owners  < label
POST   /account/connections/{connection}/revoke  talent -members
POST   /account/tokens/{token}/revoke   talent -members
POST   /account/sign-out-everywhere     owners
GET    /account/export                  owners -members
GET    /account/members                 owners
POST   /account/members                 owners -members  < member
POST   /account/members/name            owners  < own_name_form
POST   /account/members/{member}/role   talent -members  < member_role
POST   /account/members/{member}/remove  talent -members
GET    /account/delete                  owners -members
POST   /account/delete                  owners -members  < wrong_handle = 422
GET    /account/channels                owners
POST   /account/channels/mail           owners  < mail_on
POST   /account/channels/private-address  owners -operators -brands
POST   /account/channels/label          owners  < inbox = 422
POST   /account/channels/mailbox/authorize  owners  < inbox = 422
GET    /account/channels/mailbox/callback  owners = 422
POST   /account/channels/label/remove   owners -operators -brands
POST   /account/channels/phone          talent other_talent  < phone = 422
POST   /account/channels/phone/confirm  talent other_talent  < phone = 422
POST   /account/channels/phone/remove   talent other_talent
POST   /account/channels/digest         owners -operators -brands  < quiet
POST   /account/channels/aliases/remove  owners
POST   /account/channels/quiet-hours    talent other_talent  < quiet
GET    /account/legal-details           dealers
POST   /account/legal-details           dealers -agents -ais -members  < legal_details
GET    /account/payouts                 talents lone_agencies
POST   /account/payouts                 talent other_talent lone_agencies -other_manager  < payouts
POST   /account/payouts/stripe          talent other_talent
GET    /account/payouts/return          talents lone_agencies

GET    /dashboard                       accounts
GET    /dashboard/conversations         dealers
GET    /dashboard/offers                dealers
GET    /dashboard/offers.csv            dealers
GET    /dashboard/conversations/{room}  parties
GET    /dashboard/conversations/{room}?pane=visitor  parties
GET    /dashboard/conversations/{guest_room}  hosts guest
GET    /dashboard/conversations/{home}  hosts
GET    /rooms/{room}/log?before=99      parties
GET    /rooms/{room}/stream             parties
POST   /rooms/{room}/messages           parties  < message
POST   /rooms/{room}/to-brand           hosts -ais  < message
POST   /rooms/{room}/proposals          visitors cc  < proposal
POST   /rooms/{room}/mandate            hosts -ais  < deal_limits_form  = 409
POST   /rooms/{room}/participants       hosts brand -ais -brand_member  < participant
POST   /rooms/{room}/participants/{participant}/remove  hosts brand -ais -brand_member
POST   /rooms/{room}/signer/remove      hosts brand -ais -brand_member
POST   /rooms/{room}/mandate/remove     hosts -ais  < deal_limits_form
POST   /rooms/{room}/pause              hosts -ais  < paused

POST   /decisions/{decision}/answer     approvers  < accept
POST   /rooms/{room}/mode               hosts -ais  < mode
GET    /drafts/{draft}                  hosts
GET    /decisions/{decision}/counter    hosts
POST   /decisions/{decision}/counter    hosts -ais  < dearer
POST   /drafts/{draft}/send             hosts -ais
POST   /drafts/{draft}/discard          hosts
POST   /offers/{offer}/approve          approvers brand  < version
POST   /offers/{offer}/reject           parties -ais -cc  < version
GET    /offers/{offer}/counter          parties
POST   /offers/{offer}/counter          parties  < counter
GET    /offers/{offer}/agreement        parties
GET    /offers/{offer}/agreement.pdf    parties
POST   /offers/{offer}/comparisons      hosts  < asset
GET    /offers/{booked}/payment         parties
GET    /offers/{booked}/invoice.pdf     parties
GET    /offers/{booked}/billing         parties
POST   /offers/{booked}/billing         parties -ais -cc  < billing
GET    /invoices/{invoice}              parties
GET    /invoices/{invoice}/invoice.pdf  parties
POST   /invoices/{invoice}/send         hosts -ais
POST   /invoices/{invoice}/reminders    hosts -ais
POST   /invoices/{invoice}/credit-notes  approvers  < credit
GET    /invoices/{invoice}/credit-notes/{credit_note}.pdf  parties
GET    /account/invoicing               talents lone_agencies
POST   /account/invoicing               talent other_talent lone_agencies -members  < prefix
POST   /account/invoicing/attachments   talent other_talent lone_agencies -members  < pdf_file
POST   /account/invoicing/attachments/{attachment}/remove  talent -members
GET    /offers/{booked}/amend           parties
POST   /offers/{booked}/amend           parties -talent_ai -agency_ai  < amend
POST   /offers/{booked}/payment         brand  < mark_paid
POST   /offers/{booked}/payment/receipts  approvers  < payment_form
POST   /offers/{booked}/payment/reversals  approvers  < reversal
POST   /offers/{booked}/payment/checkout  brand
POST   /offers/{booked}/items/{item}    hosts -ais  < url_of_post
POST   /offers/{booked}/sales-reports   parties -ais -cc  < sales
POST   /sales-reports/{sales_report}/withdraw  approvers brand
GET    /offers/{booked}/payment/return  parties
GET    /z-agent/disputes                operators
POST   /z-agent/disputes/{disputed}     operators -ais  < ruling
POST   /z-agent/disputes/payments/{payment}  operators -ais  < remedy

GET    /dashboard/mandate               talents
POST   /dashboard/mandate               approvers other_talent  < mandate_form
POST   /dashboard/mandate/try           talents  < proposal
POST   /dashboard/mandate/undo          approvers other_talent  < undo
POST   /dashboard/mandate/auto-release  talent other_talent  < allowed
GET    /dashboard/offers/pipeline       talents lone_agencies
GET    /dashboard/offers/pipeline?stage=lost  talents lone_agencies
POST   /dashboard/offers/pipeline/{offer}/reason  hosts -ais  < loss_reason = 409
GET    /dashboard/offers/totals         talents lone_agencies
GET    /dashboard/calendar/feed         talents lone_agencies -ais
POST   /dashboard/calendar/feed         talents lone_agencies -ais
POST   /dashboard/calendar/feed/revoke  talents lone_agencies -ais
GET    /calendar/{feed}/feed.ics        anyone
GET    /dashboard/calendar              talents
POST   /dashboard/calendar              talents  < busy
POST   /dashboard/calendar?blackout    hosts other_talent -ais  < blackout
POST   /dashboard/calendar/blackouts/remove  approvers other_talent  < away
POST   /dashboard/calendar/commitments/{commitment}/remove  approvers
GET    /dashboard/calendar/import       talents
POST   /dashboard/calendar/import       talents  < calendar
GET    /dashboard/calendar/import/example.csv  anyone
GET    /dashboard/media-kit             talents
POST   /dashboard/media-kit             talents -ais  < media_kit
POST   /dashboard/media-kit/photo       talents -ais  < pdf_file = 422
POST   /dashboard/media-kit/photo/remove  talents -ais
GET    /dashboard/personalize           dealers
POST   /dashboard/personalize/profile   known -ais  < name
POST   /dashboard/personalize/add       dealers -ais  < fact
POST   /dashboard/personalize/correct   dealers -ais  < fact
POST   /dashboard/personalize/forget    hosts -ais  < fact
POST   /dashboard/personalize/publish   hosts -ais  < fact
GET    /dashboard/leads                 talents lone_agencies
POST   /dashboard/emails/{unconfirmed_email}/confirm  talent -members
POST   /dashboard/emails/{unconfirmed_email}/discard  talent -members
POST   /dashboard/leads/{lead}/assign   other_agency  < talent
POST   /dashboard/leads/{lead}/dismiss  other_agency
POST   /dashboard/leads/{lead}/route    other_agency  = 409
POST   /dashboard/leads/{lead}/block    other_agency
GET    /dashboard/leads/blocks          talents lone_agencies
POST   /dashboard/leads/blocks/{block}/remove  other_agency

GET    /dashboard/campaigns             brands
GET    /dashboard/campaigns/chat        brands
GET    /dashboard/campaigns/new         brands
POST   /dashboard/campaigns/new         brands  < campaign
GET    /dashboard/campaigns/{campaign}  visitors
GET    /dashboard/campaigns/{campaign}/edit  visitors
POST   /dashboard/campaigns/{campaign}/edit  visitors  < campaign
POST   /dashboard/campaigns/{campaign}/{verb}  visitors
POST   /dashboard/conversations/{room}/campaign  visitors  < campaign_id
GET    /talents                         brands
POST   /talents/{handle}/conversation   guests brands

GET    /account/agencies                talent other_talent -members
GET    /account/agencies/log            talent other_talent -members
POST   /account/agencies/{agency}/allow  talent -members  < powers
POST   /account/agencies/{agency}/commission  talent -members  < no_commission
POST   /account/agencies/{agency}/revoke  talent -members
POST   /account/agencies/{agency}/payment-details  talent -members  < keep
GET    /money                           talents lone_agencies
GET    /money/export                    talents lone_agencies
GET    /money/export/download           talents lone_agencies
GET    /money/statements                talents lone_agencies
GET    /money/statements/{statement}    hosts
GET    /money/statements/{statement}/pdf  hosts
POST   /money/statements/{statement}/transfers  agents -ais  < transfer = 422
POST   /money/statements/{statement}/transfers/{transfer}/reverse  agency
GET    /agency/roster                   agencies
POST   /agency/roster/default-room-mode  agencies -ais  < mode
GET    /agency/roster/share             agencies -ais
POST   /agency/roster/share             agencies -ais  < introduction
POST   /agency/roster/share/shortlists  agencies -ais  < shortlist = 422
POST   /agency/roster/share/shortlists/{shortlist}/revoke  agency
GET    /agency/roster/add               agencies -ais
POST   /agency/roster/add               agencies -ais  < newcomer
POST   /agency/roster/request           agencies -ais  < other_handle
GET    /agency/roster/talent/{handle}   agencies -other_agency
POST   /agency/roster/talent/{unclaimed}/invite  agency
POST   /agency/roster/talent/{unclaimed}/manager  agency  < manager
POST   /agency/roster/talent/{unclaimed}/commission  agency  < commission
POST   /agency/roster/talent/{unclaimed}/remove  agency
POST   /agency/roster/talent/{handle}/act  agents -ais
GET    /agency/roster/import            agencies -ais
POST   /agency/roster/import            agencies -ais  < roster
POST   /agency/roster/import/page       agencies -ais  < url = 422
GET    /agency/roster/import/example.csv  anyone

GET    /z-agent/ops                     operators -ais
POST   /z-agent/ops/retry               operators -ais  < all
GET    /z-agent/agents                  operators -ais
GET    /z-agent/playground              operators -ais
GET    /z-agent/playground?room={room}  operators -ais
GET    /z-agent/playground/runs/{run}   operators -ais
POST   /z-agent/playground/scripted     operators -ais  < script_name
POST   /z-agent/playground/live         operators -ais
POST   /z-agent/playground/{scripted}/rewind  operators -ais
POST   /z-agent/playground/{playground}/guard  operators -ais
POST   /z-agent/playground/{playground}/claim  operators -ais
POST   /z-agent/playground/{playground}/models  operators -ais
POST   /z-agent/playground/{guest_room}/claim
POST   /z-agent/playground/{room}/models
"""

MCP_TOOL_TABLE = """
TOOL   list_needs                       dealers
TOOL   list_rooms                       dealers
TOOL   list_receivables                 talents lone_agencies
TOOL   read_statement                   talents lone_agencies
TOOL   read_totals                      talents lone_agencies
TOOL   read_pipeline                    talents lone_agencies
TOOL   read_brand_history?brand=a       talents lone_agencies
TOOL   read_calendar                    talents
TOOL   list_roster                      lone_agencies
TOOL   list_offers                      dealers
TOOL   read_room?room_id={room}         parties
TOOL   read_room?room_id={guest_room}   hosts guest
TOOL   read_offer?offer_id={booked}     parties
TOOL   open_room?handle={handle}        guests brands
TOOL   write?room_id={room}             parties  < text
TOOL   propose?room_id={room}           visitors cc  < proposal
TOOL   amend_offer?offer_id={booked}    parties  < amend
TOOL   read_work?offer_id={booked}      parties
TOOL   approve_offer?offer_id={offer}   parties
TOOL   pay?offer_id={booked}            parties
TOOL   release_draft?room_id={room}     parties
TOOL   change_mandate                   talent talent_ai other_talent agencies
"""

FILES = {
    "roster": ("roster.csv", b"Name,Email\nKit Lowe,kit@example.com\n"),
    "file": ("notes.txt", b"Two Reels"),
    "pdf_file": ("w9.pdf", b"%PDF-1.4"),
    "calendar": ("busy.csv", b"Brand,Start,End,Type\nShoot,2027-07-01,2027-07-02,busy\n"),
}
BODIES = {
    "accept": {"answer": "accept"},
    "account": {"name": "Kit", "role": "brand"},
    "loss_reason": {"reason": "price"},
    "all": {"all": "on"},
    "allowed": {"allowed": "on"},
    "asset": {"asset_id": "{asset}"},
    "away": {"starts_on": "2027-08-01", "ends_on": "2027-08-02"},
    "billing": {"po_number": "4471"},
    "blackout": BUSY_COMMITMENT | {"kind": "blackout"},
    "busy": BUSY_COMMITMENT | {"ends_on": "2027-06-09"},
    "campaign": CAMPAIGN | {"name": "Autumn", "budget": 100},
    "campaign_id": {"campaign_id": "{campaign}"},
    "commission": {"commission_percent": 20},
    "new_deal": {
        "brand": {"name": "Kit", "email": "kit@example.com"},
        "text": "Hi",
        "client_id": "new",
    },
    "pitch_form": {
        "kind": "pitch",
        "brand_name": "Kit",
        "brand_email": "kit@example.com",
        "text": "Hi",
        "client_id": "new",
    },
    "no_excerpts": {"excerpts": []},
    "no_talents": {"talents": []},
    "no_commission": {"commission_percent": 0},
    "amend": {"version": 1, "terms": {"due_on": "2027-04-14"}, "client_id": "new"},
    "counter": {"version": 1, "terms": {"fee": 300_000}, "client_id": "new"},
    "credit": {"net_amount": 100, "reason": "Discount", "client_id": "new"},
    "dearer": {"terms": build_terms(fee=6_100_000, reel_count=20)},
    "deal_limits": {"ask": 320_000, "floor": 300_000},
    "deal_limits_form": {
        "deal_ask": 3200,
        "deal_floor": 3000,
        "shown": '{"package":{"currency":"USD"}}',
    },
    "email": {"email": "kit@example.com"},
    "enabled": {"enabled": False},
    "fact": {"path": "about.plans", "topic": "Pets", "value": "A cat", "text": "Busy"},
    "guest_token": {"guest_token": "{guest_token}"},
    "host": {"host": "{handle}"},
    "inbox": {"host": "no host", "username": "u", "password": "p", "label": "Brands"},
    "keep": {"keep": True},
    "label": {"label": "Mine", "scope": "full"},
    "mail": build_email("kit@example.com", "agent+nobody@deals.example.com", "Hello"),
    "oauth_refresh": {"client_id": "{oauth_client}", "token": "x", "grant_type": "refresh_token"},
    "mail_on": {"mail_on": "on"},
    "manager": {"manager": "{manager}"},
    "mandate": MANDATE | {"banned_categories": []},
    "mandate_form": {"rates_currency": "USD", "version": 2, "rate.0": "tiktok_video", "ask.0": 9},
    "introduction": {"introduction": "Our talent"},
    "shortlist": {"brand_name": "Nimbus", "talents": ["nobody"]},
    "media_kit": {"headline": "Runner"},
    "legal_details": {"legal_name": "Kit Ltd", "address": "2 Road", "tax_id": "GB1"},
    "part_payment": {"amount": 100, "client_id": "new"},
    "payment_form": {"invoice_id": "{invoice}", "amount": "1", "client_id": "new"},
    "reversal": {"invoice_id": "{invoice}", "payment_id": "{invoice_payment}"},
    "mark_paid": {"step": "mark-paid", "note": "Sent"},
    "member": {"name": "Kit Lowe", "email": "kit@example.com"},
    "member_role": {"role": "owner"},
    "own_name": {"name": "Kit Lowe"},
    "own_name_form": {"own_name": "Kit Lowe"},
    "message": {"text": "Hello", "client_id": "new"},
    "name": {"name": "Kit", "currency": "USD"},
    "newcomer": {"name": "Kit Lowe"},
    "note": {"note": "https://example.com/reel"},
    "other_handle": {"handle": "noor-aziz"},
    "participant": {"id": "{participant}"},
    "paused": {"paused": True},
    "mode": {"mode": "paused"},
    "payouts": {"billing_address": "2 Road", "payment_details": "Elsewhere"},
    "phone": {"phone": "+12025550142", "code": "123456"},
    "ping": b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}',
    "powers": {"can_approve": True, "can_loosen": True},
    "prefix": {"prefix": "MV-"},
    "profile": {"name": "Kit", "profile": {}},
    "proposal": {"terms": build_terms(fee=290_000), "client_id": "new"},
    "quiet": {"quiet_from": 22, "quiet_until": 7, "time_zone": "UTC"},
    "remedy": {"remedy": "settle"},
    "ruling": {"ruling": "release", "note": "Unclear"},
    "sales": {
        "starts_on": "2027-01-02",
        "ends_on": "2027-01-03",
        "sales_amount": 5000,
        "client_id": "new",
    },
    "url_of_post": {"url": "https://example.com/reel"},
    "script": {"source": SCRIPT},
    "script_name": {"script": "Tiny"},
    "talent": {"talent": "noor-aziz"},
    "text": {"text": "Hello"},
    "transfer": {"amount": 100, "currency": "EUR", "client_id": "new"},
    "undo": {"version": 2},
    "url": {"url": "not an address"},
    "value": {"value": "A cat"},
    "version": {"version": 1},
    "wrong_handle": {"handle": "someone-else"},
}


def expand_callers(names):
    """Expand space-separated caller and group names into a set. A `-` prefix excludes a name."""
    callers = set()
    for name in names.split():
        base_name = name.removeprefix("-")
        members = (
            expand_callers(CALLER_GROUPS[base_name])
            if base_name in CALLER_GROUPS
            else {base_name, *DERIVED_CALLERS.get(base_name, "").split()}
        )
        callers = callers - members if name.startswith("-") else callers | members
    return callers


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    allowed_callers: set
    body: str
    status: int | None

    def __str__(self):
        return f"{self.method} {self.path}"


def _parse_route_table(table, prefix=""):
    for line in filter(None, table.splitlines()):
        line, _, status = line.partition(" = ")
        line, _, body = line.partition(" < ")
        method, path, *caller_names = line.split()
        yield Route(
            method,
            prefix + path,
            expand_callers(" ".join(caller_names)),
            body.strip(),
            int(status or 0),
        )


ROUTES = [
    *_parse_route_table(API_ROUTE_TABLE, "/api/z-agent"),
    *_parse_route_table(PAGE_ROUTE_TABLE),
    *_parse_route_table(MCP_TOOL_TABLE),
]
