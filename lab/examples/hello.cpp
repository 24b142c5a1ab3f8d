// SPDX-License-Identifier: GPL-2.0-or-later
// Sends a datagram from the first card to the second, or makes the mistake that it is asked to.
// Usage: hello [bad-key|full-cq|leak|crash]

#include <infiniband/verbs.h>
#include <unistd.h>

#include <cstring>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

constexpr uint32_t qkey = 0x1234;
constexpr unsigned depth = 8;

template <class T> using Owned = std::unique_ptr<T, int (*)(T *)>;

template <class T> Owned<T> own(T *object, int (*destroy)(T *))
{
    if (!object)
        throw std::runtime_error(std::strerror(errno));
    return {object, destroy};
}

void check(int error)
{
    if (error)
        throw std::runtime_error(std::strerror(error));
}

struct End {
    char buffer[sizeof(ibv_grh) + 16] = "hello, fabric";
    Owned<ibv_context> context;
    Owned<ibv_pd> pd = own(ibv_alloc_pd(context.get()), ibv_dealloc_pd);
    Owned<ibv_mr> mr =
        own(ibv_reg_mr(pd.get(), buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE), ibv_dereg_mr);
    Owned<ibv_cq> cq = own(ibv_create_cq(context.get(), 3, nullptr, nullptr, 0), ibv_destroy_cq);
    Owned<ibv_qp> qp = make_qp();
    ibv_sge whole = {reinterpret_cast<uintptr_t>(buffer), sizeof(buffer), mr->lkey};

    explicit End(ibv_device *device) : context(own(ibv_open_device(device), ibv_close_device)) {}

    Owned<ibv_qp> make_qp()
    {
        ibv_qp_init_attr init = {nullptr, cq.get(), cq.get(), nullptr, {depth, depth, 1, 1, 0},
                                 IBV_QPT_UD, 1};
        auto made = own(ibv_create_qp(pd.get(), &init), ibv_destroy_qp);
        ibv_qp_attr attr = {};
        auto move = [&](ibv_qp_state state, int mask) {
            attr.qp_state = state;
            check(ibv_modify_qp(made.get(), &attr, IBV_QP_STATE | mask));
        };

        attr.port_num = 1;
        attr.qkey = qkey;
        move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
        move(IBV_QPS_RTR, 0);
        move(IBV_QPS_RTS, IBV_QP_SQ_PSN);
        return made;
    }

    void complete()
    {
        ibv_wc completion;

        while (ibv_poll_cq(cq.get(), 1, &completion) == 0)
            usleep(1000);
        if (completion.status != IBV_WC_SUCCESS)
            throw std::runtime_error(ibv_wc_status_str(completion.status));
    }
};

void greet(End &sender, End &receiver, const std::string &mistake)
{
    ibv_recv_wr receive = {0, nullptr, &receiver.whole, 1}, *bad_receive;
    ibv_send_wr send = {}, *bad_send;
    ibv_sge text = sender.whole;
    ibv_port_attr port;
    ibv_ah_attr path = {};

    check(ibv_query_port(receiver.context.get(), 1, &port));
    path.dlid = port.lid;
    path.port_num = 1;
    auto ah = own(ibv_create_ah(sender.pd.get(), &path), ibv_destroy_ah);

    text.length = sizeof(receiver.buffer) - sizeof(ibv_grh);
    text.lkey += mistake == "bad-key";
    send.sg_list = &text;
    send.num_sge = 1;
    send.opcode = IBV_WR_SEND;
    send.wr.ud = {ah.get(), receiver.qp->qp_num, qkey};
    check(ibv_post_recv(receiver.qp.get(), &receive, &bad_receive));
    for (unsigned count = mistake == "full-cq" ? depth : 1; count; count--)
        check(ibv_post_send(sender.qp.get(), &send, &bad_send));
    if (mistake == "full-cq") {
        ibv_async_event event;

        if (ibv_get_async_event(sender.context.get(), &event))
            check(errno);
        ibv_ack_async_event(&event);
        throw std::runtime_error(ibv_event_type_str(event.event_type));
    }
    sender.complete();
    receiver.complete();
    std::cout << receiver.buffer + sizeof(ibv_grh) << std::endl;
}

int main(int argc, char **argv)
try {
    std::string mistake = argc > 1 ? argv[1] : "";
    int count = 0;
    std::unique_ptr<ibv_device *, void (*)(ibv_device **)> devices(ibv_get_device_list(&count),
                                                                   ibv_free_device_list);

    if (count < 2)
        throw std::runtime_error("two cards are needed");
    End sender(devices.get()[0]), receiver(devices.get()[1]);
    greet(sender, receiver, mistake);
    if (mistake == "leak")
        std::cout << new int[4] << " is never freed" << std::endl;
    if (mistake == "crash")
        abort();
} catch (const std::runtime_error &error) {
    std::cerr << "hello: " << error.what() << std::endl;
    return 1;
}
